//! An error or a warning about a manifest, with its place in a file.

use std::fmt;

use mco_crds::diagnostic::{Severity, printable};
use serde::{Serialize, Serializer};

use crate::position::{Locator, Origin, Place, Secrets};

/// An error or a warning. Its JSON form is part of the CLI's output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// Whether this is an error or a warning.
    #[serde(serialize_with = "serialize_severity")]
    pub severity: Severity,
    /// The name of the file that has the problem, if there is one.
    pub file: Option<String>,
    /// The place in that file. Most problems get it from [`Self::locate_and_sort`].
    #[serde(flatten)]
    pub place: Option<Place>,
    /// The object that has the problem, as `Kind/name`.
    pub object: Option<String>,
    /// The field of that object.
    pub field: Option<String>,
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub remedy: String,
    /// The value to point at, until its place has been found.
    #[serde(skip)]
    origin: Option<Origin>,
    /// Whether the problem is in an Ignition file entry that every user of a node may read. The
    /// `source` of such an entry is no secret.
    #[serde(skip)]
    pub(crate) in_world_readable_entry: bool,
    /// Whether the field holds a template's placeholder, such as `{{ role }}` or `$role`. The
    /// problem may then go away when the template is filled in.
    #[serde(skip)]
    pub is_about_placeholder: bool,
}

impl Problem {
    /// A problem that belongs to no file and to no object.
    pub fn new(severity: Severity, problem: &str, remedy: &str) -> Self {
        Self {
            severity,
            file: None,
            place: None,
            object: None,
            field: None,
            problem: problem.to_owned(),
            remedy: remedy.to_owned(),
            origin: None,
            in_world_readable_entry: false,
            is_about_placeholder: false,
        }
    }

    /// An error about a whole file.
    pub(crate) fn in_file(name: &str, problem: &str, remedy: &str) -> Self {
        Self {
            file: Some(name.to_owned()),
            ..Self::new(Severity::Error, problem, remedy)
        }
    }

    /// Points the problem at a value in a file.
    pub(crate) fn with_origin(self, origin: Origin) -> Self {
        Self {
            file: Some(origin.file.name.clone()),
            origin: Some(origin),
            ..self
        }
    }

    /// Removes the file and the place, for an object that only ever existed in memory.
    pub fn without_file(self) -> Self {
        Self {
            file: None,
            place: None,
            origin: None,
            ..self
        }
    }

    /// The same problem as a warning.
    pub fn into_warning(self) -> Self {
        Self {
            severity: Severity::Warning,
            ..self
        }
    }

    /// Whether this is an error, and not only a warning.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Prepares problems for showing: finds their places, sorts them by file and line, and drops
    /// the repeats, which arise when several pools select one MachineConfig.
    pub fn locate_and_sort(problems: &mut Vec<Self>, secrets: Secrets) {
        Self::locate(problems, secrets);
        problems.sort_by_cached_key(|problem| {
            (problem.file.clone(), problem.line(), problem.to_string())
        });
        problems.dedup_by_key(|problem| problem.to_string());
    }

    /// Replaces the origin of each problem with a place.
    fn locate(problems: &mut [Self], secrets: Secrets) {
        let mut origins = Vec::new();
        for problem in problems.iter() {
            if let Some(origin) = &problem.origin {
                origins.push(origin.clone());
            }
        }
        let locator = Locator::new(&origins);

        for problem in problems {
            let Some(origin) = problem.origin.take() else {
                continue;
            };
            problem.place = match locator.find(&origin) {
                Some(node) if problem.in_world_readable_entry && node.field == "source" => {
                    Some(node.place(Secrets::Show))
                }
                Some(node) => Some(node.place(secrets)),
                None => None,
            };
        }
    }

    fn line(&self) -> Option<usize> {
        Some(self.place.as_ref()?.line)
    }
}

/// Prints one line, `file:line: Kind/name: field: problem; remedy`, without the unknown parts.
impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(formatter, "{}", printable(file))?;
            if let Some(line) = self.line() {
                write!(formatter, ":{line}")?;
            }
            write!(formatter, ": ")?;
        }
        if let Some(object) = &self.object {
            write!(formatter, "{}: ", printable(object))?;
        }
        if let Some(field) = &self.field {
            write!(formatter, "{}: ", printable(field))?;
        }
        write!(formatter, "{}; ", printable(&self.problem))?;
        write!(formatter, "{}", printable(&self.remedy))
    }
}

fn serialize_severity<S>(severity: &Severity, serializer: S) -> Result<S::Ok, S::Error>
where
    S: Serializer,
{
    serializer.serialize_str(match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    })
}
