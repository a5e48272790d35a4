//! Makes the names from a trace safe to show.

/// Tells whether a character is safe to show. It is not if it could move a terminal's cursor,
/// reorder text, or make an XML file malformed.
fn is_printable(character: char) -> bool {
    let is_separator_or_direction =
        matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_noncharacter = matches!(character, '\u{fffe}' | '\u{ffff}');
    !character.is_control() && !is_separator_or_direction && !is_noncharacter
}

/// Tells whether a character may stand as it is in a string of a TOML or JSON file. Besides what is
/// not printable, that rules out the characters that editors hide and sometimes replace.
pub(crate) fn needs_no_escape(character: char) -> bool {
    is_printable(character) && !matches!(character, '\u{a0}' | '\u{feff}')
}

/// Makes a name from a trace safe to show, by spelling out control characters and those that
/// reorder text.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_printable(character) {
            shown.push(character);
        } else {
            shown.extend(character.escape_default());
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(
            printable("é\x1b[2J\n\u{9b}\u{202e}"),
            r"é\u{1b}[2J\n\u{9b}\u{202e}"
        );
    }
}
