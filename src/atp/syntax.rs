//! The small notations that the format's lines share: escapes, lists and values.

use std::borrow::Cow;

use memchr::memchr;

const ESCAPES: [(&str, char); 7] = [
    ("&nbsp;", ' '),
    ("&comma;", ','),
    ("&amp;", '&'),
    ("&#35;", '#'),
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&#64;", '@'),
];

/// No escape stands for `;`, so arguments can be split after this.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if memchr(b'&', text.as_bytes()).is_none() {
        return text.into();
    }
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(at) = rest.find('&') {
        let escape = ESCAPES
            .iter()
            .find(|(written, _)| rest[at..].starts_with(written));
        let (escape, character) = *escape.unwrap_or(&("&", '&'));
        plain.push_str(&rest[..at]);
        plain.push(character);
        rest = &rest[at + escape.len()..];
    }
    (plain + rest).into()
}

/// Escapes text in which spaces may stand.
pub fn escape(text: &str) -> Cow<'_, str> {
    if memchr(b'&', text.as_bytes()).is_some() {
        text.replace('&', "&amp;").into()
    } else {
        text.into()
    }
}

/// Escapes a field that a space would end.
pub fn escape_word(text: &str) -> Cow<'_, str> {
    if text.contains(' ') {
        escape(text).replace(' ', "&nbsp;").into()
    } else {
        escape(text)
    }
}

/// Splits at each `separator` that is outside brackets, strings and comments.
fn split(list: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(list);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0usize);
        let (mut in_string, mut in_comment) = (false, false);
        while at < bytes.len() {
            match bytes[at..] {
                [b'*', b'/', ..] if in_comment => (in_comment, at) = (false, at + 1),
                _ if in_comment => {}
                [b'\\', b'"', ..] if in_string => at += 1,
                [b'"', ..] => in_string = !in_string,
                _ if in_string => {}
                [b'/', b'*', ..] => (in_comment, at) = (true, at + 1),
                [b'[' | b'{', ..] => depth += 1,
                [b']' | b'}', ..] => depth = depth.saturating_sub(1),
                [byte, ..] if byte == separator && depth == 0 => {
                    rest = Some(&text[at + 1..]);
                    return Some(&text[..at]);
                }
                _ => {}
            }
            at += 1;
        }
        Some(text)
    })
}

/// Returns an item without the `name=` of later files, and without a comment after it.
fn value(item: &str) -> &str {
    let mut item = item.trim_ascii();
    if item.ends_with("*/") {
        item = item.split("/*").next().unwrap_or(item);
    }
    let after_name = &item[item.bytes().take_while(is_in_identifier).count()..];
    after_name.strip_prefix('=').unwrap_or(item).trim_ascii()
}

pub fn is_in_identifier(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Returns the values of a call's arguments.
pub fn arguments(list: &str) -> impl Iterator<Item = &str> {
    split(list, b';').map(value)
}

/// Returns what `[x]` points to, or else `text` itself.
fn pointee(text: &str) -> &str {
    let inner = text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    inner.unwrap_or(text)
}

/// Returns the values of `{a,b}` or `[{a,b}]`.
pub fn members(structure: &str) -> Option<impl Iterator<Item = &str>> {
    let inner = pointee(structure).strip_prefix('{')?.strip_suffix('}')?;
    Some(split(inner, b',').map(value))
}

/// Digits alone, without the sign that `parse` would allow.
pub fn decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// Decimal, or hexadecimal after `0x`.
pub fn integer(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => decimal(text),
    }
}

/// Linux writes pointers after `0x`, and Windows pads them with zeros instead.
pub fn is_handle(text: &str) -> bool {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the handle and name in `123` or `handle=123,name=gfx900`.
pub fn agent(inside_braces: &str) -> Option<(u64, Option<&str>)> {
    let (handle, name) = inside_braces.split_once(',').unzip();
    let handle = integer(value(handle.unwrap_or(inside_braces)))?;
    Some((handle, name.map(|name| value(name).trim_matches('"'))))
}

/// Returns a dispatch packet's grid, in work-items, and its workgroup.
pub fn packet_sizes(fields: &str) -> Option<([u64; 3], [u64; 3])> {
    let mut numbers = members(fields)?.skip(2).map(integer);
    let mut three = || Some([numbers.next()??, numbers.next()??, numbers.next()??]);
    let workgroup = three()?;
    let [_reserved, x, y] = three()?;
    Some(([x, y, numbers.next()??], workgroup))
}

/// Such as `64x8` or `64,8`.
pub fn join(values: &[u64], separator: &str) -> String {
    let values: Vec<_> = values.iter().map(u64::to_string).collect();
    values.join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_in_escapes_comments_strings_and_brackets_split_nothing() {
        let list = unescape(r#"a&nbsp;b&amp;lt;c;n=[{1;2}];7 /* x=1;y */;"s;\";t";&"#);
        assert_eq!(
            arguments(&list).collect::<Vec<_>>(),
            ["a b&lt", "c", "[{1;2}]", "7", r#""s;\";t""#, "&"]
        );
    }
}
