//! Answers the HTTP requests for one trace.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// The only one that the UI's content security policy allows in every version.
pub const ADDRESS: &str = "127.0.0.1:9001";
const LONGEST_REQUEST: usize = 16 << 10;
const REQUEST_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Offer {
    pub file: PathBuf,
    /// Where in the address it is.
    pub path: String,
    /// The only one that may fetch it.
    pub origin: String,
}

impl Offer {
    /// Returns whether the trace was sent.
    pub async fn answer(self, mut stream: TcpStream) -> Result<bool> {
        let status =
            tokio::time::timeout(REQUEST_PATIENCE, self.read_request(&mut stream)).await??;
        let mut head =
            format!("HTTP/1.1 {status}\r\nConnection: close\r\nCache-Control: no-store\r\n");
        if status.starts_with('2') {
            head += &format!("Access-Control-Allow-Origin: {}\r\n", self.origin);
            head += "Access-Control-Allow-Private-Network: true\r\n";
        }
        let file = match status {
            "200 OK" => Some(tokio::fs::File::open(&self.file).await?),
            _ => None,
        };
        let length = match &file {
            Some(file) => file.metadata().await?.len(),
            None => 0,
        };
        stream
            .write_all(format!("{head}Content-Length: {length}\r\n\r\n").as_bytes())
            .await?;
        let Some(file) = file else {
            return Ok(false);
        };
        tokio::io::copy_buf(
            &mut tokio::io::BufReader::with_capacity(1 << 20, file.take(length)),
            &mut stream,
        )
        .await?;
        stream.shutdown().await?;
        Ok(true)
    }

    /// Returns the status to answer with.
    async fn read_request(&self, stream: &mut TcpStream) -> Result<&'static str> {
        let mut bytes = Vec::new();
        loop {
            ensure!(
                bytes.len() < LONGEST_REQUEST && stream.read_buf(&mut bytes).await? > 0,
                "no request"
            );
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut request = httparse::Request::new(&mut headers);
            if request.parse(&bytes)?.is_partial() {
                continue;
            }
            let has = |name: &str, value: &str| {
                request.headers.iter().any(|header| {
                    header.name.eq_ignore_ascii_case(name) && header.value == value.as_bytes()
                })
            };
            return Ok(match request.method {
                _ if !has("host", ADDRESS) || !has("origin", &self.origin) => "403 Forbidden",
                _ if request.path != Some(&self.path) => "404 Not Found",
                Some("GET") => "200 OK",
                Some("OPTIONS") => "204 No Content",
                _ => "405 Method Not Allowed",
            });
        }
    }
}
