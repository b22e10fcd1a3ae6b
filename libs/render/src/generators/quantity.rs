//! Reads a Kubernetes quantity, such as `50Mi` or `10G`, as a number of bytes.

use serde_json::Value;

/// The suffixes that stand for the first to the sixth power of 1000.
const DECIMAL_SUFFIXES: [&str; 6] = ["k", "M", "G", "T", "P", "E"];

/// The suffixes that stand for the first to the sixth power of 1024.
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Rounds up to whole bytes. Returns `None` if `quantity` is not a size, or is out of range.
pub(super) fn to_bytes(quantity: &Value) -> Option<i64> {
    let Value::String(text) = quantity else {
        return quantity.as_i64();
    };

    let bytes = parse(text)?;
    if bytes.abs() < i64::MAX as f64 {
        Some(bytes.ceil() as i64)
    } else {
        None
    }
}

fn parse(text: &str) -> Option<f64> {
    let (base, suffixes) = if text.ends_with('i') {
        (1024.0, BINARY_SUFFIXES)
    } else {
        (1000.0, DECIMAL_SUFFIXES)
    };

    let mut factor = 1.0;
    for suffix in suffixes {
        factor *= base;
        if let Some(number) = text.strip_suffix(suffix) {
            return Some(number.parse::<f64>().ok()? * factor);
        }
    }
    text.parse().ok()
}
