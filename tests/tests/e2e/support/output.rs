//! What a process prints, logs and serves over HTTP.

use std::process::Output;

use mco_tests::Process;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::waiting::{wait_for_some, wait_until};

/// Has a program serve its metrics and health checks on a free port, which it logs.
pub(crate) const SERVE_METRICS: &str = "--metrics-listen-address=127.0.0.1:0";

#[track_caller]
pub(crate) fn assert_contains(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in: {text}");
}

#[track_caller]
pub(crate) fn assert_contains_all(text: &str, phrases: &[&str]) {
    for words in phrases {
        assert_contains(text, words);
    }
}

/// A finished command's standard error, followed by its standard output.
pub(crate) fn printed_text(output: &Output) -> String {
    let bytes = [output.stderr.as_slice(), output.stdout.as_slice()].concat();
    String::from_utf8(bytes).unwrap()
}

/// Replaces each run of white space with one space, and trims both ends.
pub(crate) fn squeeze_spaces(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ")
}

/// Waits until a process has logged `words`, and returns the last line that contains them.
pub(crate) async fn wait_for_log(process: &Process, words: &str) -> String {
    wait_for_some(words, async || {
        let log = process.log();
        let line = log.lines().rfind(|line| line.contains(words))?;
        Some(line.to_owned())
    })
    .await
}

/// Requests a path from a process that was started with [`SERVE_METRICS`]. Returns the whole
/// reply, with its status line and its headers.
pub(crate) async fn http_get(process: &Process, path: &str) -> String {
    // The address follows `=` in a text log, and is in quotes in a JSON log.
    let line = wait_for_log(process, "serving metrics").await;
    let mut fields = line.split(['=', '"']);
    let address = fields.find(|field| field.starts_with("127.0.0.1:"));

    let mut stream = TcpStream::connect(address.unwrap()).await.unwrap();
    let request = format!("GET {path} HTTP/1.0\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();

    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

/// Waits until the reply of [`http_get`] contains `words`.
pub(crate) async fn wait_for_reply(process: &Process, path: &str, words: &str) {
    wait_until(words, async || {
        http_get(process, path).await.contains(words)
    })
    .await;
}

/// Waits until a process's metrics contain this sample.
pub(crate) async fn wait_for_metric(process: &Process, sample: &str) {
    wait_for_reply(process, "/metrics", sample).await;
}
