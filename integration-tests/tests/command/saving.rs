//! The ways in which editors save a text file.

/// Returns `text` in each encoding that must be read alike. It may hold only Latin-1 characters.
pub fn every_encoding(text: &str) -> [Vec<u8>; 6] {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    let windows_1252 = windows.chars().map(|letter| u8::try_from(letter).unwrap());
    [
        text.into(),
        windows.clone().into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows_1252.collect(),
    ]
}

/// Returns `text` as UTF-8, with one byte that is not UTF-8 after the first `marker`.
pub fn with_stray_byte(text: &str, marker: &str) -> Vec<u8> {
    let mut bytes = Vec::from(text);
    bytes.insert(text.find(marker).unwrap() + marker.len(), 0xe9);
    bytes
}
