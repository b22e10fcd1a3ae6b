//! The syntax of the kernel's command line.

/// Splits kernel arguments at white space outside double quotes, as the kernel does.
pub fn split_arguments(text: &str) -> impl Iterator<Item = &str> {
    let mut inside_quotes = false;
    let pieces = text.split(move |character: char| {
        if character == '"' {
            inside_quotes = !inside_quotes;
        }
        !inside_quotes && character.is_ascii_whitespace()
    });
    pieces.filter(|argument| !argument.is_empty())
}
