//! A script's way to the Hugging Face Hub: an address on loopback that passes on reads, and nothing else.
//!
//! It holds no token, and sends only the one that a request comes with. The probe's `hub` keeps weights from being fetched.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use memspec_core::units::human;
use memspec_http::{
    Failure, Reply, header,
    hub::{self, MAX_REDIRECTS, PATIENCE},
    persist,
};
use ureq::{
    Agent,
    http::{HeaderMap, Method, Request, StatusCode},
};
use url::Url;

/// No configuration or tokenizer is this large.
const MAX_DOWNLOAD: u64 = 1 << 30;
const MAX_REQUEST: u64 = 1 << 20;
/// What the Hub says of a file, which it may say in a redirect.
const OF_FILE: [&str; 3] = ["x-repo-commit", "x-linked-etag", "x-linked-size"];
const OF_REPLY: [&str; 8] = [
    "etag",
    "content-length",
    "content-type",
    "content-range",
    "x-error-code",
    "x-error-message",
    "retry-after",
    "ratelimit",
];

type Headers = BTreeMap<&'static str, String>;

/// Serves until it is dropped.
pub struct Relay {
    address: SocketAddr,
    is_closed: Arc<AtomicBool>,
}

struct Upstream {
    agent: Agent,
    relay: String,
}

impl Relay {
    /// Points `command` at a new relay. No download takes longer than `timeout`.
    pub fn attach(command: &mut Command, timeout: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let upstream = Arc::new(Upstream {
            agent: memspec_http::agent(timeout.min(Duration::from_secs(3600))),
            relay: format!("http://{address}"),
        });
        command.env("HF_ENDPOINT", &upstream.relay).env("MEMSPEC_HUB", &upstream.relay);
        // Xet fetches from other hosts.
        command.env("HF_HUB_DISABLE_XET", "1").env("HF_HUB_DISABLE_TELEMETRY", "1");
        let is_closed = Arc::new(AtomicBool::new(false));
        let relay = Self { address, is_closed: is_closed.clone() };
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !is_closed.load(Ordering::SeqCst)).flatten() {
                let upstream = upstream.clone();
                thread::spawn(move || upstream.serve(&client));
            }
        });
        Ok(relay)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // This wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

impl Upstream {
    /// Answers one request. It fails only if the client has gone, or speaks no HTTP.
    fn serve(&self, mut client: &TcpStream) -> Result<()> {
        let request = receive(client)?;
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return refuse(client, StatusCode::METHOD_NOT_ALLOWED, "memspec only reads from the Hub");
        }
        let is_partial = request.headers().contains_key("range");
        let (reply, headers) = match if is_partial { self.persevere(&request) } else { self.fetch(&request) } {
            Ok(found) => found,
            Err(error) => return refuse(client, StatusCode::BAD_GATEWAY, &format!("{error:#}")),
        };
        let is_too_large = reply.body().content_length().is_some_and(|length| length > MAX_DOWNLOAD);
        if request.method() == Method::GET && !is_partial && is_too_large {
            let words = format!("memspec downloads no file over {} from the Hub", human(MAX_DOWNLOAD));
            return refuse(client, StatusCode::PAYLOAD_TOO_LARGE, &words);
        }
        let status = if reply.status().is_redirection() { StatusCode::OK } else { reply.status() };
        client.write_all(head(status, headers).as_bytes())?;
        io::copy(&mut reply.into_body().into_reader(), &mut client)?;
        Ok(())
    }

    /// The Hub's client tries again by itself. The probe, which asks for ranges, does not.
    fn persevere(&self, request: &Request<()>) -> Result<(Reply, Headers)> {
        persist(PATIENCE, || {
            let (reply, headers) = self.fetch(request).map_err(|error| Failure::Passing(error, None))?;
            match Failure::of_reply(&reply, anyhow!("the Hub answered {}", reply.status())) {
                Failure::Lasting(_) => Ok((reply, headers)),
                passing => Err(passing),
            }
        })
    }

    /// Follows redirects, since the script cannot. Gives the last reply, and the headers to pass on.
    fn fetch(&self, request: &Request<()>) -> Result<(Reply, Headers)> {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let endpoint = hub::endpoint()?;
        let base = endpoint.as_str().trim_end_matches('/');
        let mut url = Url::parse(&format!("{base}/{}", path.trim_start_matches('/')))?;
        let mut headers = Headers::new();
        for _ in 0..=MAX_REDIRECTS {
            let mut onward = Request::builder().method(request.method()).uri(url.as_str());
            let token = (url.origin() == endpoint.origin()).then_some("authorization");
            for (name, value) in chosen(request.headers(), token.into_iter().chain(["range"])) {
                onward = onward.header(name, value);
            }
            let reply = self.agent.run(onward.header("accept-encoding", "identity").body(())?);
            let reply = reply.with_context(|| format!("cannot reach {}", hub::origin(&url)))?;
            headers.extend(chosen(reply.headers(), OF_FILE));
            let Some(location) = header(&reply, "location").filter(|_| reply.status().is_redirection()) else {
                ensure!(!reply.status().is_redirection(), "the Hub answered {} with no address", reply.status());
                headers.extend(chosen(reply.headers(), OF_REPLY));
                headers.extend(header(&reply, "link").map(|links| ("link", self.relayed(links, base))));
                return Ok((reply, headers));
            };
            // The file's host would add nothing, and its address may be signed for GET alone.
            if let (&Method::HEAD, Some(size)) = (request.method(), header(&reply, "x-linked-size")) {
                headers.insert("content-length", size.into());
                return Ok((reply, headers));
            }
            url = hub::resolved(&url, location)?;
        }
        Err(anyhow!("the Hub redirects more than {MAX_REDIRECTS} times"))
    }

    /// Links to the next page of a list. A mirror passes on those to the Hub itself.
    fn relayed(&self, links: &str, endpoint: &str) -> String {
        links.replace(endpoint, &self.relay).replace(hub::DEFAULT_ENDPOINT, &self.relay)
    }
}

fn chosen(
    headers: &HeaderMap,
    names: impl IntoIterator<Item = &'static str>,
) -> impl Iterator<Item = (&'static str, String)> {
    names.into_iter().filter_map(|name| Some((name, String::from_utf8_lossy(headers.get(name)?.as_bytes()).into())))
}

/// The body is read and dropped, since closing on unread bytes would reset the connection and lose the answer.
fn receive(client: &TcpStream) -> Result<Request<()>> {
    let (mut reader, mut text) = (BufReader::new(client.take(MAX_REQUEST)), Vec::new());
    while reader.read_until(b'\n', &mut text)? > "\r\n".len() {}
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut parsed = httparse::Request::new(&mut headers);
    ensure!(parsed.parse(&text)?.is_complete(), "the request is cut short");
    let start = Request::builder().method(parsed.method.unwrap_or_default()).uri(parsed.path.unwrap_or_default());
    let request = parsed.headers.iter().fold(start, |request, it| request.header(it.name, it.value)).body(())?;
    let length = chosen(request.headers(), ["content-length"]).find_map(|(_, length)| length.parse().ok());
    io::copy(&mut reader.take(length.unwrap_or(0)), &mut io::sink())?;
    Ok(request)
}

fn head(status: StatusCode, headers: Headers) -> String {
    let lines: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {status}\r\n{lines}connection: close\r\n\r\n")
}

/// The Hub's client puts this header in its error.
fn refuse(mut client: &TcpStream, status: StatusCode, words: &str) -> Result<()> {
    let headers = [("x-error-message", words.replace(char::is_control, " ")), ("content-length", "0".into())];
    Ok(client.write_all(head(status, headers.into()).as_bytes())?)
}
