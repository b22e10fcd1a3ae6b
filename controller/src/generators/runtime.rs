//! A ContainerRuntimeConfig as drop-ins for CRI-O.

use mco_crds::ContainerRuntimeConfigSpec;
use mco_render::printable;
use serde_json::Value;

use super::{Output, unless};

const LOG_LEVELS: [&str; 7] = ["fatal", "panic", "error", "warn", "info", "debug", "trace"];

/// The TOML of one setting: nothing if it is not set, or else the remedy if it is invalid.
type Setting = Result<Option<String>, String>;

pub(super) fn generate(spec: ContainerRuntimeConfigSpec) -> Result<Output, String> {
    let settings = spec.container_runtime_config;
    let fields = [
        (
            "logLevel",
            choice("log_level", &settings.log_level, &LOG_LEVELS),
        ),
        (
            "defaultRuntime",
            choice(
                "default_runtime",
                &settings.default_runtime,
                &["crun", "runc"],
            ),
        ),
        ("pidsLimit", pids_limit(settings.pids_limit)),
        (
            "logSizeMax",
            bytes(settings.log_size_max.as_ref()).and_then(log_size),
        ),
        (
            "overlaySize",
            bytes(settings.overlay_size.as_ref()).and_then(overlay_size),
        ),
    ];
    let unsupported = settings
        .other
        .keys()
        .map(|field| (&**field, Err("remove it, as it is not supported".into())));
    let (mut problems, mut output) = (Vec::new(), Output::default());
    for (field, setting) in fields.into_iter().chain(unsupported) {
        match setting {
            Ok(toml) => output.files.extend(
                toml.map(|toml| (format!("/etc/crio/crio.conf.d/01-ctrcfg-{field}"), toml)),
            ),
            Err(remedy) => problems.push(format!(
                "spec.containerRuntimeConfig.{} is invalid; {remedy}",
                printable(field)
            )),
        }
    }
    unless(problems, output)
}

fn of_runtime(key: &str, value: impl std::fmt::Debug) -> Setting {
    Ok(Some(format!("[crio.runtime]\n{key} = {value:?}\n")))
}

fn choice(key: &str, value: &str, allowed: &[&str]) -> Setting {
    match value {
        "" => Ok(None),
        _ if allowed.contains(&value) => of_runtime(key, value),
        _ => Err(format!("write one of {}", allowed.join(", "))),
    }
}

fn pids_limit(limit: Option<i64>) -> Setting {
    match limit {
        None | Some(0) => Ok(None),
        Some(limit @ 20..) => of_runtime("pids_limit", limit),
        Some(_) => Err("write 20 or more, or 0 for the default".into()),
    }
}

fn log_size(bytes: i64) -> Setting {
    match bytes {
        0 => Ok(None),
        1..=8192 => Err("write more than 8Ki, or a negative number for no limit".into()),
        _ => of_runtime("log_size_max", bytes),
    }
}

/// CRI-O adds this option to those of the host's storage.conf, which therefore stays the host's own.
fn overlay_size(bytes: i64) -> Setting {
    match bytes {
        ..0 => Err("write a size that is not negative".into()),
        0 => Ok(None),
        _ => Ok(Some(format!(
            "[crio]\nstorage_option = [\"overlay.size={bytes}\"]\n"
        ))),
    }
}

/// A Kubernetes quantity, rounded up. One that is absent is 0.
fn bytes(quantity: Option<&Value>) -> Result<i64, String> {
    let parse = |text: &str| {
        let (digits, base) = text
            .strip_suffix('i')
            .map_or((text, 1000f64), |rest| (rest, 1024.0));
        let prefixes = if base == 1000.0 { "kMGTPE" } else { "KMGTPE" };
        let scaled = prefixes
            .chars()
            .zip(1..)
            .find_map(|(prefix, power)| Some((digits.strip_suffix(prefix)?, power)));
        let (number, power) = scaled.unwrap_or((text, 0));
        let value = number.parse::<f64>().ok()? * base.powi(power);
        (value.abs() < i64::MAX as f64).then(|| value.ceil() as i64)
    };
    let parsed = quantity.map_or(Some(0), |quantity| {
        quantity.as_i64().or_else(|| parse(quantity.as_str()?))
    });
    parsed.ok_or_else(|| "write a size such as 50Mi or 10G".into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn files(settings: Value) -> Result<String, String> {
        let output =
            generate(serde_json::from_value(json!({"containerRuntimeConfig": settings})).unwrap())?;
        Ok(output
            .files
            .iter()
            .map(|(path, text)| format!("{path}\n{text}"))
            .collect())
    }

    #[test]
    fn each_setting_is_one_dropin() {
        for (field, value, toml) in [
            (
                "logLevel",
                json!("debug"),
                "[crio.runtime]\nlog_level = \"debug\"",
            ),
            (
                "defaultRuntime",
                json!("crun"),
                "[crio.runtime]\ndefault_runtime = \"crun\"",
            ),
            ("pidsLimit", json!(20), "[crio.runtime]\npids_limit = 20"),
            (
                "logSizeMax",
                json!("1.5Mi"),
                "[crio.runtime]\nlog_size_max = 1572864",
            ),
            (
                "logSizeMax",
                json!("-1"),
                "[crio.runtime]\nlog_size_max = -1",
            ),
            (
                "overlaySize",
                json!("10G"),
                "[crio]\nstorage_option = [\"overlay.size=10000000000\"]",
            ),
        ] {
            assert_eq!(
                files(json!({field: value})).unwrap(),
                format!("/etc/crio/crio.conf.d/01-ctrcfg-{field}\n{toml}\n")
            );
        }
        assert_eq!(
            files(json!({"pidsLimit": 0, "logSizeMax": 0, "overlaySize": "0"})).unwrap(),
            ""
        );
    }

    #[test]
    fn what_is_invalid_is_refused_by_name() {
        for (field, value) in [
            ("logLevel", json!("loud")),
            ("defaultRuntime", json!("kata")),
            ("pidsLimit", json!(19)),
            ("pidsLimit", json!(-1)),
            ("logSizeMax", json!("8Ki")),
            ("logSizeMax", json!("50MB")),
            ("overlaySize", json!("-1G")),
            ("overlaySize", json!("NaN")),
            ("additionalImageStores", json!([{"path": "/a"}])),
        ] {
            assert!(
                files(json!({field: value}))
                    .unwrap_err()
                    .starts_with(&format!("spec.containerRuntimeConfig.{field}"))
            );
        }
    }
}
