//! Just enough of systemd's unit syntax to refuse what Ignition refuses and to notice what is doubtful.

/// Ignition's parser gives up on lines of this length.
const LINE_LIMIT: usize = 2048;

/// What a unit's text says about itself.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outline {
    pub(crate) has_install: bool,
    /// The first line that stands before any section, which systemd ignores.
    pub(crate) stray_line: Option<usize>,
}

/// A line that does not parse. It holds none of the text.
#[derive(Debug, PartialEq)]
pub(crate) struct SyntaxError {
    pub(crate) line: usize,
    pub(crate) problem: &'static str,
    pub(crate) remedy: &'static str,
}

/// Whether a unit's text has an `[Install]` section, so that enabling it does something.
pub fn is_installable(unit: &str) -> bool {
    outline(unit).is_ok_and(|outline| outline.has_install)
}

pub(crate) fn outline(text: &str) -> Result<Outline, SyntaxError> {
    let mut outline = Outline::default();
    let mut section = None;
    let mut continued = false;
    for (line, raw) in (1..).zip(text.lines()) {
        let error = |problem, remedy| {
            Err(SyntaxError {
                line,
                problem,
                remedy,
            })
        };
        if raw.len() >= LINE_LIMIT {
            return error(
                "is 2048 bytes or longer",
                "break it with a backslash, or move it into a script",
            );
        }
        let trimmed = raw.trim();
        let was_continued = std::mem::replace(&mut continued, raw.ends_with('\\'));
        if was_continued || trimmed.is_empty() || trimmed.starts_with(['#', ';']) {
            continue;
        }
        match trimmed
            .strip_prefix('[')
            .map(|header| header.split_once(']'))
        {
            Some(Some((name, ""))) => section = Some(name),
            Some(Some(_)) => {
                return error(
                    "has text after the section's name",
                    "move that text to a line of its own",
                );
            }
            Some(None) => {
                return error("opens a section's name and does not close it", "add the ]");
            }
            None if section.is_none() => drop(outline.stray_line.get_or_insert(line)),
            None if trimmed.contains('=') => outline.has_install |= section == Some("Install"),
            None => {
                return error(
                    "is not Key=value",
                    "end the line before it with a backslash, or make it a comment",
                );
            }
        }
    }
    Ok(outline)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_comments_and_continued_lines() {
        let text = "# top\n[Service]\nExecStart=/bin/sh -c \\\n  [ -e /x ]\n; aside\n\n[Install]\r\nWantedBy=a.target";
        assert_eq!(
            outline(text),
            Ok(Outline {
                has_install: true,
                stray_line: None
            })
        );
    }

    #[test]
    fn an_empty_install_section_installs_nothing() {
        assert_eq!(
            outline("A=b\n[Install]\n"),
            Ok(Outline {
                has_install: false,
                stray_line: Some(1)
            })
        );
    }

    #[test]
    fn names_the_line_that_does_not_parse() {
        for text in [
            "[Unit]\nno equals sign\n",
            "\n[Unit\n",
            "\n[Unit] x\n",
            &format!("[Unit]\nA={}", "a".repeat(2046)),
        ] {
            assert_eq!(outline(text).unwrap_err().line, 2, "{text}");
        }
    }
}
