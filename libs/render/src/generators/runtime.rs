//! Turns a ContainerRuntimeConfig into drop-ins for CRI-O, one for each setting.

use mco_crds::ContainerRuntimeConfigSpec;
use serde_json::Value;

use super::error::{GeneratorError, SpecProblem};
use super::output::{GeneratedFile, GeneratorOutput};
use super::quantity;

const DROPIN_DIRECTORY: &str = "/etc/crio/crio.conf.d";

const LOG_LEVELS: &[&str] = &["fatal", "panic", "error", "warn", "info", "debug", "trace"];
const RUNTIMES: &[&str] = &["crun", "runc"];

/// The TOML of one setting's drop-in, or `None` if the setting is left at CRI-O's default.
type Dropin = Result<Option<String>, InvalidRuntimeSetting>;

/// Why one of CRI-O's settings is invalid. The text is the remedy.
#[derive(Debug, thiserror::Error)]
enum InvalidRuntimeSetting {
    #[error("write one of {}", .allowed.join(", "))]
    UnknownChoice { allowed: &'static [&'static str] },
    #[error("write 20 or more, or 0 for the default")]
    PidsLimitTooLow,
    #[error("write a size such as 50Mi or 10G")]
    NotASize,
    #[error("write more than 8Ki, or a negative number for no limit")]
    LogSizeTooSmall,
    #[error("write a size that is not negative")]
    NegativeOverlaySize,
    #[error("remove it, as it is not supported")]
    Unsupported,
}

pub(super) fn generate(
    spec: &ContainerRuntimeConfigSpec,
) -> Result<GeneratorOutput, GeneratorError> {
    let settings = &spec.container_runtime_config;
    let log_level = choice("log_level", &settings.log_level, LOG_LEVELS);
    let default_runtime = choice("default_runtime", &settings.default_runtime, RUNTIMES);

    let mut dropins = Dropins::default();
    dropins.add("logLevel", log_level);
    dropins.add("defaultRuntime", default_runtime);
    dropins.add("pidsLimit", pids_limit(settings.pids_limit));
    dropins.add("logSizeMax", log_size_max(settings.log_size_max.as_ref()));
    dropins.add("overlaySize", overlay_size(settings.overlay_size.as_ref()));
    for field in settings.other.keys() {
        dropins.add(field, Err(InvalidRuntimeSetting::Unsupported));
    }

    if !dropins.problems.is_empty() {
        return Err(GeneratorError::InvalidSettings(dropins.problems));
    }
    Ok(GeneratorOutput {
        files: dropins.files,
        ..GeneratorOutput::default()
    })
}

/// The files of the valid settings, and the problems of the others.
#[derive(Default)]
struct Dropins {
    files: Vec<GeneratedFile>,
    problems: Vec<SpecProblem>,
}

impl Dropins {
    fn add(&mut self, field: &str, dropin: Dropin) {
        match dropin {
            Ok(None) => {}
            Ok(Some(text)) => {
                let path = format!("{DROPIN_DIRECTORY}/01-ctrcfg-{field}");
                self.files.push(GeneratedFile { path, text });
            }
            Err(remedy) => {
                let keys = ["containerRuntimeConfig", field];
                let problem = SpecProblem::new(&keys, "is invalid", remedy.to_string());
                self.problems.push(problem);
            }
        }
    }
}

fn choice(key: &str, value: &str, allowed: &'static [&'static str]) -> Dropin {
    if value.is_empty() {
        return Ok(None);
    }
    if !allowed.contains(&value) {
        return Err(InvalidRuntimeSetting::UnknownChoice { allowed });
    }
    Ok(Some(format!("[crio.runtime]\n{key} = \"{value}\"\n")))
}

fn pids_limit(limit: Option<i64>) -> Dropin {
    match limit {
        None | Some(0) => Ok(None),
        Some(limit @ 20..) => Ok(Some(format!("[crio.runtime]\npids_limit = {limit}\n"))),
        Some(_) => Err(InvalidRuntimeSetting::PidsLimitTooLow),
    }
}

fn log_size_max(size: Option<&Value>) -> Dropin {
    match bytes_or_zero(size)? {
        0 => Ok(None),
        1..=8192 => Err(InvalidRuntimeSetting::LogSizeTooSmall),
        bytes => Ok(Some(format!("[crio.runtime]\nlog_size_max = {bytes}\n"))),
    }
}

/// CRI-O adds this option to those in the host's `storage.conf`, so that file need not be replaced.
fn overlay_size(size: Option<&Value>) -> Dropin {
    match bytes_or_zero(size)? {
        ..0 => Err(InvalidRuntimeSetting::NegativeOverlaySize),
        0 => Ok(None),
        bytes => Ok(Some(format!(
            "[crio]\nstorage_option = [\"overlay.size={bytes}\"]\n"
        ))),
    }
}

fn bytes_or_zero(size: Option<&Value>) -> Result<i64, InvalidRuntimeSetting> {
    match size {
        Some(size) => quantity::to_bytes(size).ok_or(InvalidRuntimeSetting::NotASize),
        None => Ok(0),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn generate_from(settings: Value) -> Result<GeneratorOutput, GeneratorError> {
        let spec = json!({"containerRuntimeConfig": settings});
        generate(&serde_json::from_value(spec).unwrap())
    }

    #[track_caller]
    fn assert_dropin(field: &str, value: Value, toml: &str) {
        let expected = GeneratedFile {
            path: format!("/etc/crio/crio.conf.d/01-ctrcfg-{field}"),
            text: format!("{toml}\n"),
        };
        assert_eq!(
            generate_from(json!({field: value})).unwrap().files,
            [expected]
        );
    }

    #[track_caller]
    fn assert_refused(field: &str, value: Value) {
        let error = generate_from(json!({field: value}))
            .unwrap_err()
            .to_string();
        let path = format!("spec.containerRuntimeConfig.{field}");
        assert!(error.starts_with(&path), "{error}");
    }

    #[test]
    fn each_setting_is_one_dropin() {
        assert_dropin(
            "logLevel",
            json!("debug"),
            "[crio.runtime]\nlog_level = \"debug\"",
        );
        assert_dropin(
            "defaultRuntime",
            json!("crun"),
            "[crio.runtime]\ndefault_runtime = \"crun\"",
        );
        assert_dropin("pidsLimit", json!(20), "[crio.runtime]\npids_limit = 20");
        assert_dropin(
            "logSizeMax",
            json!("1.5Mi"),
            "[crio.runtime]\nlog_size_max = 1572864",
        );
        assert_dropin(
            "logSizeMax",
            json!("-1"),
            "[crio.runtime]\nlog_size_max = -1",
        );
        assert_dropin(
            "overlaySize",
            json!("10G"),
            "[crio]\nstorage_option = [\"overlay.size=10000000000\"]",
        );
    }

    #[test]
    fn a_setting_of_zero_has_no_dropin() {
        let settings = json!({"pidsLimit": 0, "logSizeMax": 0, "overlaySize": "0"});
        assert_eq!(generate_from(settings).unwrap().files, []);
    }

    #[test]
    fn what_is_invalid_is_refused_by_name() {
        assert_refused("logLevel", json!("loud"));
        assert_refused("defaultRuntime", json!("kata"));
        assert_refused("pidsLimit", json!(19));
        assert_refused("pidsLimit", json!(-1));
        assert_refused("logSizeMax", json!("8Ki"));
        assert_refused("logSizeMax", json!("50MB"));
        assert_refused("overlaySize", json!("-1G"));
        assert_refused("overlaySize", json!("NaN"));
        assert_refused("additionalImageStores", json!([{"path": "/a"}]));
    }
}
