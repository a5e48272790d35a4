//! As much of the shell's syntax as the manual uses.

/// A command line, which may have been continued with `\`.
pub struct Line {
    pub text: String,
    words: Vec<String>,
}

pub fn lines(block: &str) -> Vec<Line> {
    let line = |text: &str| Line {
        text: text.trim().into(),
        words: shlex::split(text).unwrap_or_else(|| panic!("unbalanced quotes in {text}")),
    };
    let joined = block.replace("\\\n", " ");
    let all = joined.lines().map(line);
    all.filter(|it| !it.words.is_empty()).collect()
}

impl Line {
    pub fn words(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).collect()
    }

    /// Each program with its arguments, without the variables or `sudo` before it.
    pub fn commands(&self) -> Vec<Vec<&str>> {
        let words = self.words();
        let parts = words.split(|it| ["&&", "||", "|", "&", ";"].contains(it));
        let is_prefix = |it: &&str| it.contains('=') || ["sudo", "env"].contains(it);
        let commands = parts.map(|it| Vec::from_iter(it.iter().copied().skip_while(is_prefix)));
        commands.filter(|it| !it.is_empty()).collect()
    }

    pub fn is_in_background(&self) -> bool {
        self.words.last().is_some_and(|it| it == "&")
    }

    /// 0, unless a comment says something like `exits with 1`.
    pub fn expected_status(&self) -> i32 {
        let comment = self.text.split_once(" # ").unwrap_or_default().1;
        let after = comment.split_once("exits with ").unwrap_or_default().1;
        let digits = after.split(|c: char| !c.is_ascii_digit()).next().unwrap();
        digits.parse().unwrap_or(0)
    }
}
