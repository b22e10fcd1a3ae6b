//! Structured logs on standard error, as text or as JSON.
//!
//! A line that is logged inside a span, as every line of a reconcile is, also shows that span. In
//! text the spans come before the message. In JSON the innermost span is under the key `span` and
//! all of them are under `spans`, apart from the line's own fields.

use anyhow::Context;
use tracing::Subscriber;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use super::args::LogFormat;

/// Sends all logs of this process to standard error.
pub(super) fn init(format: LogFormat) -> anyhow::Result<()> {
    let rust_log = std::env::var("RUST_LOG").unwrap_or_default();
    let filter = parse_filter(&rust_log)?;
    subscriber(format, filter, std::io::stderr).try_init()?;
    Ok(())
}

fn parse_filter(rust_log: &str) -> anyhow::Result<Targets> {
    let filter: Targets = if rust_log.is_empty() {
        Targets::new().with_default(LevelFilter::INFO)
    } else {
        rust_log
            .parse()
            .context("set RUST_LOG to a level such as debug")?
    };

    // kube's own logs repeat errors that we already explain. They can also quote whole objects,
    // including the contents of the files in a MachineConfig.
    Ok(filter.with_target("kube", LevelFilter::OFF))
}

fn subscriber<W>(format: LogFormat, filter: Targets, writer: W) -> impl Subscriber + Send + Sync
where
    W: for<'writer> MakeWriter<'writer> + Send + Sync + 'static,
{
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_target(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::{Arc, Mutex};

    use prometheus_client::registry::Registry;
    use serde_json::{Value, json};
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::api::error::ApiError;
    use crate::metrics::Metrics;
    use crate::reconciler::{Reconciler, Requeue, Triggers, run_loop};

    /// Logs one warning, stops its own loop, and fails.
    struct WarnOnce(CancellationToken);

    impl Reconciler for WarnOnce {
        const NAME: &'static str = "pools";

        async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
            tokio::task::yield_now().await;
            tracing::warn!(pool = "worker", "paused");
            self.0.cancel();
            Err(ApiError::Refused {
                action: "act".into(),
                code: 400,
                message: "no".into(),
            })
        }
    }

    /// Collects what is logged. Clones share the same bytes.
    #[derive(Clone, Default)]
    struct LogBuffer(Arc<Mutex<Vec<u8>>>);

    impl Write for LogBuffer {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    /// Runs [`WarnOnce`] in the real loop, and returns the lines that were logged.
    async fn log_of_one_reconcile(format: LogFormat, rust_log: &str) -> Vec<String> {
        let buffer = LogBuffer::default();
        let filter = parse_filter(rust_log).unwrap();
        let _logging = subscriber(format, filter, Mutex::new(buffer.clone())).set_default();
        let metrics = Metrics::register(&mut Registry::default(), "1").for_reconciler("pools");
        let stop = CancellationToken::new();

        run_loop(WarnOnce(stop.clone()), Triggers::default(), stop, metrics).await;

        let log = String::from_utf8(buffer.0.lock().unwrap().clone()).unwrap();
        log.lines().map(String::from).collect()
    }

    fn json_without_timestamp(line: &str) -> Value {
        let mut fields: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
        fields.remove("timestamp").unwrap();
        Value::Object(fields)
    }

    #[tokio::test]
    async fn text_shows_the_span_before_the_message_even_when_only_warnings_are_logged() {
        let inside = r#" WARN reconcile{reconciler="pools"}: paused pool="worker""#;
        let after = r#" WARN cannot act: no reconciler="pools""#;

        let lines = log_of_one_reconcile(LogFormat::Text, "warn").await;

        assert!(lines[0].ends_with(inside), "{lines:?}");
        assert!(lines[1].ends_with(after), "{lines:?}");
    }

    #[tokio::test]
    async fn json_shows_the_span_beside_the_fields_of_the_line() {
        let span = json!({"name": "reconcile", "reconciler": "pools"});
        let inside = json!({
            "level": "WARN",
            "message": "paused",
            "pool": "worker",
            "span": span,
            "spans": [span],
        });
        let after = json!({"level": "WARN", "message": "cannot act: no", "reconciler": "pools"});

        let lines = log_of_one_reconcile(LogFormat::Json, "").await;

        assert_eq!(json_without_timestamp(&lines[0]), inside);
        assert_eq!(json_without_timestamp(&lines[1]), after);
    }
}
