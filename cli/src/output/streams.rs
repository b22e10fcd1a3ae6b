//! Collects what a command has to say, and writes it to standard output and standard error.

use std::io::{self, Write};

use mco_manifests::{Problem, Secrets};
use mco_render::Severity;

use super::page::Page;
use super::problems::print_problem;
use super::style::{PLAIN, RED};
use crate::exit::Exit;

/// The error of a command whose problems already say why it failed. It is not printed itself.
#[derive(Debug, thiserror::Error)]
#[error("there are errors")]
pub(crate) struct AlreadyReported;

/// Everything that a command prints.
pub(crate) struct Output {
    /// The text for standard output.
    pub(crate) page: Page,
    /// Errors and warnings. They are printed on standard error, before the page.
    pub(crate) problems: Vec<Problem>,
    /// Whether password hashes and the contents of private files may be shown.
    pub(crate) secrets: Secrets,
}

impl Output {
    pub(crate) fn new(secrets: Secrets) -> Self {
        Self {
            page: Page::for_stream(&io::stdout()),
            problems: Vec::new(),
            secrets,
        }
    }

    /// Adds a warning that concerns no particular object.
    pub(crate) fn warn(&mut self, problem: &str, remedy: &str) {
        let warning = Problem::new(Severity::Warning, problem, remedy);
        self.problems.push(warning);
    }

    /// Fails if any problem so far is an error.
    pub(crate) fn fail_on_errors(&self) -> Result<(), AlreadyReported> {
        if self.problems.iter().any(Problem::is_error) {
            return Err(AlreadyReported);
        }
        Ok(())
    }

    /// Brings the problems into the form in which they are printed: with their lines, in order, and
    /// without repeats.
    pub(crate) fn locate_and_sort_problems(&mut self) {
        Problem::locate_and_sort(&mut self.problems, self.secrets);
    }

    /// Prints the page so far, and empties it.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        let mut stdout = io::stdout();
        stdout.write_all(self.page.take_text().as_bytes())?;
        stdout.flush()
    }

    /// Prints the problems, the command's error if it has one, and then the page.
    pub(crate) fn finish(mut self, result: anyhow::Result<Exit>, exit_on_error: Exit) -> Exit {
        self.print_problems(result.as_ref().err());

        // A broken pipe is no error: the reader has seen all that it wanted.
        if let Err(error) = self.flush()
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            let _ = writeln!(io::stderr(), "error: cannot write the output: {error}");
            return exit_on_error;
        }
        result.unwrap_or(exit_on_error)
    }

    fn print_problems(&mut self, command_error: Option<&anyhow::Error>) {
        self.locate_and_sort_problems();

        let mut page = Page::for_stream(&io::stderr());
        for problem in &self.problems {
            print_problem(&mut page, problem);
        }
        if let Some(error) = command_error
            && !error.is::<AlreadyReported>()
        {
            page.span(RED, "error");
            page.line(PLAIN, format!(": {error:#}"));
        }

        // If standard error cannot be written, there is nowhere left to say so.
        let _ = io::stderr().write_all(page.take_text().as_bytes());
    }
}
