//! Globs on names, for filters, rules and counters alike.
//!
//! The `glob` crate does the matching. It works on characters, can treat a slash as any other, and
//! needs no regular expressions, which would add a megabyte to the layer. It has neither braces
//! nor backslashes, so a glob is first expanded, as a shell would, into one pattern for each
//! combination of its alternatives.

use glob::Pattern;

const MOST_BYTES: usize = 1024;
const MOST_BRACES: usize = 10;
/// This is enough for ten pairs of braces with two alternatives each.
const MOST_COMBINATIONS: usize = 1 << MOST_BRACES;

/// The reason why a glob is not valid.
type Fault = &'static str;

/// A glob with `*`, `?`, `[a-z]`, `{a,b}` and `\`.
///
/// It also matches its own text, so that a name with brackets in it needs no escapes. One that is
/// not valid matches nothing else.
#[derive(Clone, Debug)]
pub struct Glob {
    text: String,
    patterns: Result<Vec<Pattern>, Fault>,
}

impl Glob {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.into(),
            patterns: compile(text),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn fault(&self) -> Option<Fault> {
        self.patterns.as_ref().err().copied()
    }

    pub fn matches(&self, name: &str) -> bool {
        let mut patterns = self.patterns.iter().flatten();
        self.text == name || patterns.any(|pattern| pattern.matches(name))
    }
}

fn compile(text: &str) -> Result<Vec<Pattern>, Fault> {
    if text.len() > MOST_BYTES {
        return Err("a pattern may have at most 1024 bytes");
    }
    let characters: Vec<char> = text.chars().collect();
    let mut expander = Expander {
        rest: &characters,
        braces: 0,
    };
    let expansions = expander.sequence(&[])?;
    let patterns = expansions.iter().map(|text| Pattern::new(text));
    patterns
        .collect::<Result<_, _>>()
        .map_err(|_| "it is not a glob")
}

struct Expander<'a> {
    rest: &'a [char],
    /// How many opening braces have been read.
    braces: usize,
}

impl Expander<'_> {
    /// Expands everything up to one of the `terminators`, which stays unread.
    fn sequence(&mut self, terminators: &[char]) -> Result<Vec<String>, Fault> {
        let mut expansions = vec![String::new()];
        while let [next, rest @ ..] = self.rest
            && !terminators.contains(next)
        {
            self.rest = rest;
            let endings = match next {
                '{' => self.alternatives()?,
                '}' => return Err("a } lacks its {"),
                '[' => vec![self.class()?],
                '\\' => {
                    let escaped = self
                        .rest
                        .split_off_first()
                        .ok_or("it ends with a lone \\")?;
                    vec![Pattern::escape(&escaped.to_string())]
                }
                _ => vec![next.to_string()],
            };
            expansions = combine(expansions, &endings)?;
        }
        Ok(expansions)
    }

    /// Reads what follows a `{`, up to its `}`.
    fn alternatives(&mut self) -> Result<Vec<String>, Fault> {
        self.braces += 1;
        if self.braces > MOST_BRACES {
            return Err("a pattern may have at most 10 pairs of braces");
        }
        let mut alternatives = Vec::new();
        loop {
            alternatives.extend(self.sequence(&[',', '}'])?);
            if *self.rest.split_off_first().ok_or("a { lacks its }")? == '}' {
                return Ok(alternatives);
            }
        }
    }

    /// Reads what follows a `[`, up to its `]`.
    fn class(&mut self) -> Result<String, Fault> {
        let (opening, rest) = match self.rest {
            ['!' | '^', rest @ ..] => ("[!", rest),
            rest => ("[", rest),
        };
        // The first member may be a `]`.
        let end = (1..rest.len()).find(|&index| rest[index] == ']');
        let (members, rest) = rest.split_at(end.ok_or("a [ lacks its ]")?);
        self.rest = &rest[1..];

        // The library takes such a range as empty, which would hide the mistake.
        let mut unchecked = members;
        while let [low, rest @ ..] = unchecked {
            unchecked = match rest {
                ['-', high, ..] if low > high => return Err("a range runs backwards"),
                ['-', _, rest @ ..] => rest,
                _ => rest,
            };
        }
        Ok(format!("{opening}{}]", String::from_iter(members)))
    }
}

/// Appends each of the `endings` to each of the `starts`.
fn combine(starts: Vec<String>, endings: &[String]) -> Result<Vec<String>, Fault> {
    if starts.len() * endings.len() > MOST_COMBINATIONS {
        return Err("its braces may give at most 1024 combinations");
    }
    let mut combined = Vec::new();
    for start in starts {
        for ending in endings {
            // To the library, two stars in a row stand for directories.
            let is_doubled = start.ends_with('*') && ending.starts_with('*');
            combined.push(start.clone() + &ending[usize::from(is_doubled)..]);
        }
    }
    Ok(combined)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain_text_and_no_paths() {
        for (glob, name, expected) in [
            ("shadow*", "shadow/cascade 1\n", true),
            ("shadow*", "soft shadow", false),
            ("*.blur", "post/x.blur/..", false),
            ("**/x", "x", false),
            ("a?b", "a/b", true),
            ("a[+-9]b", "a/b", true),
            ("a[!/]b", "a/b", false),
            ("!a*", "!ab", true),
            ("!a*", "b", false),
            (r"\n*", "noise", true),
            (r"a[\]b", r"a\b", true),
            ("[]a]", "]", true),
            ("pass[0-9]", "pass7", true),
            ("matmul [f16]", "matmul [f16]", true),
            ("{bloom,blur}*", "blur 2", true),
            ("copy a,b*", "copy a,b 2", true),
            ("copy a,b*", "b", false),
            ("", "", true),
            ("caf?", "café", true),
            ("caf??", "café", false),
            ("[à-ü]", "é", true),
            ("[^a]", "b", true),
            ("[!]]", "]", false),
            (r"\*\{a\}", "*{a}", true),
            (r"\*", "a", false),
            ("{a,{b,c[,}]}}", "c}", true),
            ("*{*,a}*", "b/c", true),
        ] {
            assert_eq!(Glob::new(glob).matches(name), expected, "{glob} on {name}");
        }
    }

    #[test]
    fn one_that_is_not_valid_matches_only_its_own_text() {
        for text in ["[a*", "{a,*", "*}", "*[z-a]", "*\\"] {
            let glob = Glob::new(text);
            assert!(glob.fault().is_some(), "{text}");
            assert!(glob.matches(text) && !glob.matches("a"), "{text}");
        }
    }

    #[test]
    fn the_work_is_bounded() {
        assert!(Glob::new(&"{a,b}".repeat(10)).matches("abbaabbaab"));
        for text in ["{a,b}".repeat(11), "{a,b,c}".repeat(7), "{".repeat(1000)] {
            assert!(Glob::new(&text).fault().is_some(), "{text}");
        }
        // A matcher that backtracks over every star would never finish this.
        assert!(!Glob::new(&("*a".repeat(100) + "b")).matches(&"a".repeat(256)));
    }
}
