//! Globs on names, for filters, rules and counters alike.
//!
//! The library is one without regular expressions, which would add a megabyte to the layer.

const LONGEST: usize = 1024;
/// Names are not paths, but the library's wildcards stop at a slash. No name holds a NUL.
const SLASH: char = '\0';

/// It also matches its own text, and only that if it is not valid.
#[derive(Clone, Debug)]
pub struct Glob {
    text: String,
    pattern: Result<String, &'static str>,
}

impl Glob {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.into(),
            pattern: translate(text).and_then(validate),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn fault(&self) -> Option<&'static str> {
        self.pattern.as_ref().err().copied()
    }

    pub fn matches(&self, name: &str) -> bool {
        let fits = |pattern| match name.contains('/') {
            true => fast_glob::glob_match(pattern, String::from_iter(name.chars().map(no_slash))),
            false => fast_glob::glob_match(pattern, name),
        };
        self.text == name || self.pattern.as_ref().is_ok_and(fits)
    }
}

fn no_slash(c: char) -> char {
    if c == '/' { SLASH } else { c }
}

/// To the library, a leading `!` negates, `\n` is a line break, and `\` escapes within brackets.
fn translate(text: &str) -> Result<String, &'static str> {
    if text.len() > LONGEST {
        return Err("a pattern may have at most 1024 bytes");
    }
    let (mut pattern, chars) = (String::new(), Vec::from_iter(text.chars()));
    let (mut rest, mut depth) = (&chars[..], 0usize);
    while let Some(&c) = rest.split_off_first() {
        match c {
            '\\' => {
                let escaped = rest.split_off_first().ok_or("it ends with a lone \\")?;
                push_literal(&mut pattern, no_slash(*escaped));
            }
            '[' => translate_class(&mut rest, &mut pattern)?,
            '*' | '?' | '{' | ',' | '}' => pattern.push(c),
            _ => push_literal(&mut pattern, no_slash(c)),
        }
        depth += usize::from(c == '{');
        depth = (depth.checked_sub(usize::from(c == '}'))).ok_or("a } lacks its {")?;
    }
    Ok(pattern)
}

/// Takes what follows a `[`, up to its `]`.
fn translate_class(rest: &mut &[char], pattern: &mut String) -> Result<(), &'static str> {
    pattern.push('[');
    if let ['!' | '^', ..] = rest {
        pattern.extend(rest.split_off_first());
    }
    // The first member may be a `]`.
    let last = rest.iter().skip(1).position(|&c| c == ']');
    let last = last.ok_or("a [ lacks its ]")?;
    let mut members = &rest[..=last];
    *rest = &rest[last + 2..];
    while let Some(&low) = members.split_off_first() {
        push_literal(pattern, low);
        let mut high = low;
        if let ['-', end, more @ ..] = members {
            (high, members) = (*end, more);
            pattern.push('-');
            push_literal(pattern, high);
        }
        if low > high {
            return Err("a range runs backwards");
        }
        pattern.extend((low..=high).contains(&'/').then_some(SLASH));
    }
    pattern.push(']');
    Ok(())
}

fn push_literal(pattern: &mut String, c: char) {
    pattern.extend(c.is_ascii_punctuation().then_some('\\'));
    pattern.push(c);
}

fn validate(pattern: String) -> Result<String, &'static str> {
    match fast_glob::validate(&pattern).map_err(|error| error.kind) {
        Ok(()) => Ok(pattern),
        Err(fast_glob::ErrorKind::UnclosedBrace) => Err("a { lacks its }"),
        Err(_) => Err("a pattern may have at most 10 pairs of braces"),
    }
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
}
