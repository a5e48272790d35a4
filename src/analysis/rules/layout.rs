//! Lets a rules file have the blank space that web pages and old editors give it.
//!
//! TOML allows only spaces and tabs between its words, and no CR without an LF. Its own lexer
//! tells that space from strings and comments, which stay exactly as they were written.

use stagelight_format::text_file::is_blank;
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// Returns the same document, on the same lines, with only TOML's own blank space.
pub fn with_plain_spacing(text: &str) -> String {
    let spaced = with_ascii_blanks(text);
    let mut plain = String::with_capacity(text.len());
    for token in Source::new(&spaced).lex() {
        let written = &text[token.span().start()..token.span().end()];
        match token.kind() {
            TokenKind::Newline => plain.push('\n'),
            TokenKind::Whitespace => plain.push_str(&written.replace(is_blank, " ")),
            TokenKind::Comment => plain.push_str(written.trim_end_matches(is_blank)),
            _ => plain.push_str(written),
        }
    }
    plain
}

/// The lexer would take a no-break space for the start of a word, and miss a quote after it. So it
/// reads this copy, in which every character keeps its offset.
fn with_ascii_blanks(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for character in text.chars() {
        if is_blank(character) && !matches!(character, '\r' | '\n') {
            spaced.extend(std::iter::repeat_n(' ', character.len_utf8()));
        } else {
            spaced.push(character);
        }
    }
    spaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_space_between_words_changes() {
        let pasted = "[[rule]] # one\r\u{a0}stage\u{a0}=\u{a0}\"a\u{a0}b\"\r\n\u{1a}";
        let plain = "[[rule]] # one\n stage = \"a\u{a0}b\"\n ";
        assert_eq!(with_plain_spacing(pasted), plain);
    }
}
