use std::fs;

use crate::{counters, lab};

#[test]
fn a_list_is_read_however_it_was_saved() {
    let lab = lab();
    let text =
        "# Größe matters\n\n  IDLE  # a comment\ngrÖße,,\n\"l2 hits, all\"\nbusy #2\n#busy\n1, 2";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let latin1: Vec<u8> = text.replace('\n', "\r").chars().map(|c| c as u8).collect();
    let expected = counters(&lab, 0, &["1,2,101,102,103,105"]).stdout;
    for saved in [text.as_bytes(), windows.as_bytes(), &utf16, &latin1] {
        fs::write(lab.path("list"), saved).unwrap();
        assert_eq!(counters(&lab, 0, &["@list"]).stdout, expected);
    }
}
