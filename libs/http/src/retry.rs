//! Decides how long to wait for a server that says that it is busy.

use std::time::{Duration, SystemTime};

use http::{Response, StatusCode, header};

/// A request is sent at most this many times.
const MAX_ATTEMPTS: u32 = 5;
/// A server that asks for a longer pause gets no further attempt.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// The pause that the header `Retry-After` asks for, whether it gives seconds or a date.
pub fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

/// The pause before the next attempt, or `None` if `response` is final.
pub(crate) fn pause_after<B>(response: &Response<B>, attempts_made: u32) -> Option<Duration> {
    if attempts_made >= MAX_ATTEMPTS {
        return None;
    }
    let pause = match response.status() {
        StatusCode::TOO_MANY_REQUESTS => {
            let doubling = Duration::from_secs(1 << attempts_made) / 2;
            retry_after(response).unwrap_or(doubling)
        }
        // Without the header, nothing says that the server will soon be back.
        StatusCode::SERVICE_UNAVAILABLE => retry_after(response)?,
        _ => return None,
    };
    (pause <= MAX_PAUSE).then_some(pause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause_in_seconds(status: u16, retry_after: Option<&str>, attempts_made: u32) -> Option<u64> {
        let mut response = Response::builder().status(status);
        if let Some(value) = retry_after {
            response = response.header(header::RETRY_AFTER, value);
        }
        let pause = pause_after(&response.body(()).unwrap(), attempts_made)?;
        Some(pause.as_secs())
    }

    #[test]
    fn the_server_chooses_the_pause() {
        let soon = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(50));
        let past = httpdate::fmt_http_date(SystemTime::UNIX_EPOCH);

        assert_eq!(pause_in_seconds(429, Some("7"), 1), Some(7));
        assert_eq!(pause_in_seconds(503, Some("7"), 1), Some(7));
        assert_eq!(pause_in_seconds(429, Some(&past), 1), Some(0));
        assert!((20..=50).contains(&pause_in_seconds(429, Some(&soon), 1).unwrap()));
    }

    #[test]
    fn without_a_usable_header_the_pause_doubles() {
        assert_eq!(pause_in_seconds(429, None, 1), Some(1));
        assert_eq!(pause_in_seconds(429, Some("-1"), 4), Some(8));
    }

    #[test]
    fn other_failures_long_pauses_and_the_last_attempt_are_final() {
        assert_eq!(pause_in_seconds(503, None, 1), None);
        assert_eq!(pause_in_seconds(500, Some("1"), 1), None);
        assert_eq!(pause_in_seconds(429, Some("61"), 1), None);
        assert_eq!(pause_in_seconds(429, Some("1"), 5), None);
    }
}
