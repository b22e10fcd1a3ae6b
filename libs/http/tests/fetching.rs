//! Fetches from a server on loopback, and checks which failures count as worth a retry.

#![cfg(test)]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use mco_web::{HttpClient, Reply, Unavailable};

const MAX_BYTES: u64 = 1024;

/// Starts a server that answers one request with `raw_reply`, and fetches from it.
fn fetch_from_server(raw_reply: String) -> anyhow::Result<Reply> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || answer_once(&listener, &raw_reply));

    HttpClient::new(Duration::from_secs(30)).fetch(&url, "*/*", MAX_BYTES)
}

fn answer_once(listener: &TcpListener, raw_reply: &str) {
    let (mut stream, _) = listener.accept().unwrap();
    for header_line in BufReader::new(&stream).lines() {
        if header_line.unwrap().is_empty() {
            break;
        }
    }
    stream.write_all(raw_reply.as_bytes()).unwrap();
}

fn reply_with_body_of(status: &str, size: u64) -> String {
    let body = "a".repeat(size as usize);
    format!("HTTP/1.1 {status}\r\nContent-Length: {size}\r\n\r\n{body}")
}

#[test]
fn a_reply_of_any_status_is_read_up_to_the_limit() {
    let reply = fetch_from_server(reply_with_body_of("404 Not Found", MAX_BYTES)).unwrap();

    assert_eq!(reply.status, 404);
    assert_eq!(reply.body.len() as u64, MAX_BYTES);
}

#[test]
fn a_reply_that_is_too_large_is_not_worth_a_retry() {
    let error = fetch_from_server(reply_with_body_of("200 OK", MAX_BYTES + 1)).unwrap_err();

    assert_eq!(error.to_string(), "the reply is larger than 1 KiB");
    assert!(!error.is::<Unavailable>());
}

#[test]
fn a_reply_that_breaks_off_is_worth_a_retry() {
    let mut truncated = reply_with_body_of("200 OK", 10);
    truncated.pop();

    let error = fetch_from_server(truncated).unwrap_err();

    assert!(error.to_string().starts_with("the reply broke off"));
    assert!(error.context("fetching").is::<Unavailable>());
}

#[test]
fn a_server_that_hangs_up_is_worth_a_retry() {
    let error = fetch_from_server(String::new()).unwrap_err();

    assert!(error.to_string().starts_with("cannot reach 127.0.0.1:"));
    assert!(error.is::<Unavailable>());
}
