//! Globs on names, as `analysis::Pattern` has them, without the megabyte that its regular
//! expressions would add to the layer.

use std::borrow::Cow;

const LONGEST: usize = 1024;

/// It also matches its own text, and only that if it is not valid.
#[derive(Clone, Debug)]
pub struct Glob {
    text: String,
    pattern: Result<String, String>,
}

impl Glob {
    pub fn new(text: &str) -> Self {
        // A leading `!` would negate it.
        let escape = if text.starts_with('!') { "\\" } else { "" };
        let pattern = format!("{escape}{}", without_slashes(text));
        let checked = match text.len() {
            ..=LONGEST => fast_glob::validate(&pattern).map_err(|error| error.to_string()),
            _ => Err(format!("a pattern may have at most {LONGEST} bytes")),
        };
        Self {
            text: text.into(),
            pattern: checked.map(|()| pattern),
        }
    }

    pub fn fault(&self) -> Option<&str> {
        self.pattern.as_ref().err().map(String::as_str)
    }

    pub fn matches(&self, name: &str) -> bool {
        let fits = |pattern| fast_glob::glob_match(pattern, &*without_slashes(name));
        self.text == name || self.pattern.as_ref().is_ok_and(fits)
    }
}

/// Names are not paths, so `*` must match a slash too. No name holds a NUL.
fn without_slashes(text: &str) -> Cow<'_, str> {
    match text.contains('/') {
        true => text.replace('/', "\0").into(),
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Pattern;

    #[test]
    fn it_agrees_with_the_patterns_of_rules() {
        let globs = [
            "*", "**", "a*", "a/*", "?/b", "!a*", "{a,x}*", "[a-c]*b", "a[0]", "a\\*",
        ];
        for glob in globs {
            for name in ["", "a", "a/b", "!ab", "ab", "x", "a[0]", "a0", "a*", "a\\b"] {
                let expected = glob.parse::<Pattern>().unwrap().matches(name);
                assert_eq!(Glob::new(glob).matches(name), expected, "{glob} on {name}");
            }
        }
    }
}
