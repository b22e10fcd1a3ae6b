//! Reads a Kubernetes quantity, such as `50Mi` or `10G`, as a number.

use serde_json::Value;

/// The suffixes that stand for the first to the sixth power of 1000.
const DECIMAL_SUFFIXES: [&str; 6] = ["k", "M", "G", "T", "P", "E"];

/// The suffixes that stand for the first to the sixth power of 1024.
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Rounds up to whole bytes. Returns `None` if `quantity` is not a size, or is out of range.
///
/// This takes a few texts that [`parse_quantity`] refuses, such as `1e3Mi`. It must go on taking
/// them, because rendered names depend on its results.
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

/// Reads a quantity by Kubernetes' own grammar, which also has the fractions `m`, `u` and `n`.
pub fn parse_quantity(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let suffix =
        unsigned.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let number: f64 = text.strip_suffix(suffix)?.parse().ok()?;

    let factor = match suffix {
        "" => 1.0,
        "m" => 1e-3,
        "u" => 1e-6,
        "n" => 1e-9,
        _ if DECIMAL_SUFFIXES.contains(&suffix) || BINARY_SUFFIXES.contains(&suffix) => {
            parse(&format!("1{suffix}"))?
        }
        _ => {
            let exponent = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
            10_f64.powi(exponent)
        }
    };
    Some(number * factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strict_grammar_is_that_of_kubernetes() {
        assert_eq!(parse_quantity("1.5Ki"), Some(1536.0));
        assert_eq!(parse_quantity("500m"), Some(0.5));
        assert_eq!(parse_quantity("-2e3"), Some(-2000.0));
        assert_eq!(parse_quantity("1E"), Some(1e18));
        for text in ["", "2GB", "2gi", "1K", "1 Gi", "Gi", "1e3Mi", "NaN", "10%"] {
            assert_eq!(parse_quantity(text), None, "{text}");
        }
    }
}
