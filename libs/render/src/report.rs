//! Collects errors and warnings while one MachineConfig is checked.

use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity};

/// Collects the diagnostics of one MachineConfig.
pub(crate) struct Report<'a> {
    config: &'a str,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(config: &'a str) -> Self {
        Self {
            config,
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

    fn add(&mut self, severity: Severity, field: &FieldPath, problem: String, remedy: String) {
        let mut diagnostic = Diagnostic::of_pool(severity, problem, remedy);
        diagnostic.config = Some(self.config.into());
        diagnostic.field = field.clone();
        self.diagnostics.push(diagnostic);
    }
}
