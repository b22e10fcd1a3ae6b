//! Collects errors and warnings while one MachineConfig is read and checked.

use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity};

/// The diagnostics of one MachineConfig, in the order in which they were found.
pub(crate) struct Report {
    config_name: String,
    diagnostics: Vec<Diagnostic>,
}

impl Report {
    pub(crate) fn new(config_name: &str) -> Self {
        Self {
            config_name: config_name.into(),
            diagnostics: Vec::new(),
        }
    }

    pub(crate) fn error(
        &mut self,
        field: &FieldPath,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.add(Severity::Error, field, problem.into(), remedy.into());
    }

    pub(crate) fn warn(
        &mut self,
        field: &FieldPath,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.add(Severity::Warning, field, problem.into(), remedy.into());
    }

    pub(crate) fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    /// The diagnostics without the warnings.
    pub(crate) fn into_errors(mut self) -> Vec<Diagnostic> {
        self.diagnostics.retain(Diagnostic::is_error);
        self.diagnostics
    }

    fn add(&mut self, severity: Severity, field: &FieldPath, problem: String, remedy: String) {
        // `of_pool` leaves the MachineConfig and the field empty, so they are filled in here.
        let mut diagnostic = Diagnostic::of_pool(severity, problem, remedy);
        diagnostic.config = Some(self.config_name.clone());
        diagnostic.field = field.clone();
        self.diagnostics.push(diagnostic);
    }
}
