//! Gives each ink a colour for light pages and one for dark pages.
//!
//! Plotters knows only fixed colours. So charts are drawn in the light ones, and the style sheet
//! finds each shape by that colour and paints it in the theme's.

use plotters::style::RGBColor;

use crate::output::document::chart::Ink;
use crate::trace::Cause;

/// Returns the ink's name, its light colour and its dark one. No two light colours may be equal.
fn palette(ink: Ink) -> (&'static str, u32, u32) {
    match ink {
        Ink::Grid => ("grid", 0xE1E4E8, 0x30363D),
        Ink::Muted => ("muted", 0x59636E, 0x9DA7B3),
        Ink::New => ("new", 0x0B69D4, 0x58A6FF),
        Ink::Old => ("old", 0xD9770A, 0xF0A040),
        Ink::Label => ("label", 0x2F7FE0, 0x58A6FF),
        Ink::Drawing => ("drawing", 0x2DA44E, 0x56D364),
        Ink::Dispatch => ("dispatch", 0xE08A1E, 0xF0A040),
        Ink::OtherStage => ("other", 0x818B98, 0xB1BAC4),
        Ink::Cause(cause @ Cause::Gpu) => (cause.key(), 0xCF222E, 0xFF6B6B),
        Ink::Cause(cause @ Cause::Cpu) => (cause.key(), 0xB8860B, 0xF2CC60),
        Ink::Cause(cause @ Cause::Queue) => (cause.key(), 0x0E8A8A, 0x4FD1C5),
        Ink::Cause(cause @ Cause::Compile) => (cause.key(), 0x8250DF, 0xC297FF),
        Ink::Cause(cause @ Cause::Display) => (cause.key(), 0x1A7F37, 0x56D364),
        Ink::Cause(cause @ Cause::Unexplained) => (cause.key(), 0x6E7781, 0xB1BAC4),
    }
}

pub fn colour(ink: Ink) -> RGBColor {
    let (_, light, _) = palette(ink);
    let [_, red, green, blue] = light.to_be_bytes();
    RGBColor(red, green, blue)
}

pub fn variable(ink: Ink) -> String {
    let (name, ..) = palette(ink);
    format!("var(--{name})")
}

pub fn css() -> String {
    let causes = Cause::ALL.iter().copied().map(Ink::Cause);
    let inks = [Ink::Grid, Ink::Muted, Ink::New, Ink::Old].into_iter();
    let inks = inks.chain([Ink::Label, Ink::Drawing, Ink::Dispatch, Ink::OtherStage]);
    let rules = |(name, light, dark)| {
        format!(
            ":root {{ --{name}: #{light:06X} }}\n\
             @media screen and (prefers-color-scheme: dark) {{ :root {{ --{name}: #{dark:06X} }} }}\n\
             [fill=\"#{light:06X}\"] {{ fill: var(--{name}) }}\n\
             [stroke=\"#{light:06X}\"] {{ stroke: var(--{name}) }}\n"
        )
    };
    inks.chain(causes).map(palette).map(rules).collect()
}
