//! An error or a warning, with its place in a file.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use mco_render::{Diagnostic, Severity, Step, printable};
use serde::{Serialize, Serializer};

use crate::{Object, locate};

#[derive(Debug)]
pub(crate) struct TextFile {
    pub(crate) name: String,
    pub(crate) text: String,
}

/// A value in a file: the index of its document, and the steps from there.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) file: Rc<TextFile>,
    pub(crate) steps: Vec<Step>,
}

impl Origin {
    pub(crate) fn then(&self, steps: &[Step]) -> Self {
        Self {
            file: self.file.clone(),
            steps: [&self.steps, steps].concat(),
        }
    }
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// That line, without anything that may be private. Empty if none of it can be shown.
    #[serde(skip)]
    pub snippet: String,
    /// The characters of the snippet to point at.
    #[serde(skip)]
    pub marked: std::ops::Range<usize>,
}

/// An error or a warning. Its JSON is part of the CLI's output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// Whether it is an error.
    #[serde(serialize_with = "severity")]
    pub severity: Severity,
    /// The file, if it is in one.
    pub file: Option<String>,
    /// Where in the file; set by [`Self::tidy`].
    #[serde(flatten)]
    pub place: Option<Place>,
    /// The object, as `Kind/name`.
    pub object: Option<String>,
    /// The field of that object.
    pub field: Option<String>,
    /// What is wrong.
    pub problem: String,
    /// What to do.
    pub remedy: String,
    #[serde(skip)]
    origin: Option<Origin>,
    /// Whether it is at the source of a file that anyone may read.
    #[serde(skip)]
    public_source: bool,
}

fn severity<S: Serializer>(severity: &Severity, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(if *severity == Severity::Error {
        "error"
    } else {
        "warning"
    })
}

impl Problem {
    /// A problem that belongs to no file and no object.
    pub fn new(severity: Severity, problem: &str, remedy: &str) -> Self {
        let (problem, remedy) = (problem.into(), remedy.into());
        Self {
            severity,
            file: None,
            place: None,
            object: None,
            field: None,
            problem,
            remedy,
            origin: None,
            public_source: false,
        }
    }

    /// A diagnostic about `object`.
    pub fn of(diagnostic: &Diagnostic, object: &Object) -> Self {
        let steps = diagnostic.field.steps();
        let mut problem = object
            .problem(
                diagnostic.severity,
                &[],
                &diagnostic.problem,
                &diagnostic.remedy,
            )
            .at(object.origin.as_ref(), steps);
        problem.field = (!steps.is_empty()).then(|| diagnostic.field.to_string());
        // A file with no mode may inherit a private one.
        let file = steps
            .iter()
            .take(5)
            .fold(&object.value, |value, step| match step {
                Step::Key(key) => &value[&**key],
                Step::Index(index) => &value[index],
            });
        problem.public_source = file["mode"]
            .as_u64()
            .is_some_and(|mode| mode <= 0o777 && mode & 0o004 != 0);
        problem
    }

    /// For an object that was only ever in memory.
    pub fn without_file(self) -> Self {
        Self {
            file: None,
            place: None,
            origin: None,
            ..self
        }
    }

    /// Whether it is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Finds the problems' lines, puts them in the order of their files and drops repeats, which arise when several
    /// pools select one config. With `reveal`, snippets hide nothing.
    pub fn tidy(problems: &mut Vec<Self>, reveal: bool) {
        Self::locate(problems, reveal);
        problems.sort_by_cached_key(|problem| {
            (
                problem.file.clone(),
                problem.place.as_ref().map(|place| place.line),
                problem.to_string(),
            )
        });
        problems.dedup_by_key(|problem| problem.to_string());
    }

    /// Reads each file once more.
    pub(crate) fn locate(problems: &mut [Self], reveal: bool) {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for problem in problems.iter_mut() {
            if let Some(origin) = problem.origin.take() {
                by_file
                    .entry(Rc::as_ptr(&origin.file))
                    .or_default()
                    .push((origin, problem));
            }
        }
        for wanted in by_file.into_values() {
            let file = wanted[0].0.file.clone();
            let found =
                locate::Index::new(&file.text, wanted.iter().map(|(origin, _)| &*origin.steps));
            for (origin, problem) in wanted {
                problem.place = found.place(&origin.steps, |key| {
                    reveal || problem.public_source && key == "source"
                });
            }
        }
    }

    pub(crate) fn in_file(name: &str, problem: &str, remedy: &str) -> Self {
        Self {
            file: Some(name.into()),
            ..Self::new(Severity::Error, problem, remedy)
        }
    }

    pub(crate) fn at(self, origin: Option<&Origin>, steps: &[Step]) -> Self {
        Self {
            file: origin.map(|origin| origin.file.name.clone()),
            origin: origin.map(|origin| origin.then(steps)),
            ..self
        }
    }

    pub(crate) fn on_line(self, line: usize, column: usize, text: Option<&str>) -> Self {
        Self {
            place: Some(locate::unparsed(text.unwrap_or_default(), line, column)),
            ..self
        }
    }
}

/// On one line.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self
            .place
            .as_ref()
            .map(|place| format!(":{}", place.line))
            .unwrap_or_default();
        let parts = [
            self.file.as_ref().map(|file| format!("{file}{line}")),
            self.object.clone(),
            self.field.clone(),
            Some(self.problem.clone()),
        ];
        write!(
            f,
            "{}; {}",
            printable(&parts.into_iter().flatten().collect::<Vec<_>>().join(": ")),
            printable(&self.remedy)
        )
    }
}
