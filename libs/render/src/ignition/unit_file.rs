//! Just enough of systemd's unit syntax to refuse what Ignition refuses, and to notice what is
//! probably a mistake.

/// Ignition's parser gives up on lines of this length.
const LINE_LIMIT: usize = 2048;

/// What the checks need to know about a unit file that parses.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct UnitFile {
    /// Whether there is an `[Install]` section with at least one setting.
    pub(crate) is_installable: bool,
    /// The number of the first line that stands before any section. systemd ignores such lines.
    pub(crate) first_stray_line: Option<usize>,
}

/// A line that does not parse. The error holds none of the text, which may be secret.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line} {problem}")]
pub(crate) struct SyntaxError {
    line: usize,
    problem: LineProblem,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum LineProblem {
    #[error("is 2048 bytes or longer")]
    TooLong,
    #[error("has text after the section's name")]
    TextAfterSectionName,
    #[error("opens a section's name and does not close it")]
    UnclosedSectionName,
    #[error("is not Key=value")]
    NotASetting,
}

impl SyntaxError {
    pub(crate) fn remedy(&self) -> &'static str {
        match self.problem {
            LineProblem::TooLong => "break it with a backslash, or move it into a script",
            LineProblem::TextAfterSectionName => "move that text to a line of its own",
            LineProblem::UnclosedSectionName => "add the ]",
            LineProblem::NotASetting => {
                "end the line before it with a backslash, or make it a comment"
            }
        }
    }
}

/// Whether enabling a unit does something: its text parses, and has a setting under `[Install]`.
pub fn is_installable(unit: &str) -> bool {
    parse(unit).is_ok_and(|unit_file| unit_file.is_installable)
}

pub(crate) fn parse(text: &str) -> Result<UnitFile, SyntaxError> {
    let mut parser = Parser::default();
    for (index, line_text) in text.lines().enumerate() {
        let line = index + 1;
        if let Err(problem) = parser.read_line(line, line_text) {
            return Err(SyntaxError { line, problem });
        }
    }
    Ok(parser.unit_file)
}

#[derive(Default)]
struct Parser<'a> {
    unit_file: UnitFile,
    section: Option<&'a str>,
    previous_line: &'a str,
}

impl<'a> Parser<'a> {
    fn read_line(&mut self, number: usize, line: &'a str) -> Result<(), LineProblem> {
        if line.len() >= LINE_LIMIT {
            return Err(LineProblem::TooLong);
        }

        let is_continuation = self.previous_line.ends_with('\\');
        self.previous_line = line;
        let line = line.trim();
        if is_continuation || line.is_empty() || line.starts_with(['#', ';']) {
            return Ok(());
        }

        if let Some(header) = line.strip_prefix('[') {
            self.section = Some(section_name(header)?);
        } else if self.section.is_none() {
            self.unit_file.first_stray_line.get_or_insert(number);
        } else if !line.contains('=') {
            return Err(LineProblem::NotASetting);
        } else if self.section == Some("Install") {
            self.unit_file.is_installable = true;
        }
        Ok(())
    }
}

/// `header` is a line without its opening bracket.
fn section_name(header: &str) -> Result<&str, LineProblem> {
    match header.split_once(']') {
        Some((name, "")) => Ok(name),
        Some(_) => Err(LineProblem::TextAfterSectionName),
        None => Err(LineProblem::UnclosedSectionName),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_comments_and_continued_lines() {
        let text = "# top\n[Service]\nExecStart=/bin/sh -c \\\n  [ -e /x ]\n; aside\n\n\
                    [Install]\r\nWantedBy=a.target";
        let expected = UnitFile {
            is_installable: true,
            first_stray_line: None,
        };
        assert_eq!(parse(text), Ok(expected));
    }

    #[test]
    fn an_empty_install_section_installs_nothing() {
        let expected = UnitFile {
            is_installable: false,
            first_stray_line: Some(1),
        };
        assert_eq!(parse("A=b\n[Install]\n"), Ok(expected));
    }

    #[test]
    fn names_the_line_that_does_not_parse() {
        for text in [
            "[Unit]\nno equals sign\n",
            "\n[Unit\n",
            "\n[Unit] x\n",
            &format!("[Unit]\nA={}", "a".repeat(2046)),
        ] {
            assert_eq!(parse(text).unwrap_err().line, 2, "{text}");
        }
    }
}
