//! Checks which refusals of a registry count as worth an early retry.

#![cfg(test)]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use mco_release::{Credentials, HttpClient, Registry};
use mco_web::Unavailable;

/// Pulls from a registry that answers one request with this status line and these headers.
fn pull_error(head: &'static str) -> anyhow::Error {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let image = format!("{}/release:1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let mut lines = BufReader::new(&stream).lines();
        while !lines.next().unwrap().unwrap().is_empty() {}
        write!(stream, "HTTP/1.1 {head}\r\nContent-Length: 0\r\n\r\n").unwrap();
    });

    let http = HttpClient::new(Duration::from_secs(30));
    let mut registry = Registry::new(&http, &image.parse().unwrap(), &Credentials::default());
    registry.pull(None).unwrap_err()
}

#[test]
fn a_registry_that_asks_for_a_long_pause_is_not_worth_an_early_retry() {
    let unexplained = pull_error("503 Service Unavailable");
    let long_pause = pull_error("503 Service Unavailable\r\nRetry-After: 3600");

    assert!(unexplained.is::<Unavailable>());
    assert!(!long_pause.is::<Unavailable>());
    assert!(long_pause.to_string().ends_with("try again in 3600 s"));
}
