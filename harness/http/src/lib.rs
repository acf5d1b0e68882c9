//! What the clients of the Hugging Face Hub and of GitHub share: one agent, and one way of trying again.

#![forbid(unsafe_code)]

pub mod hub;
mod retry;
mod wait;

use std::time::Duration;

pub use retry::{Failure, persist};
use ureq::{
    Agent, Body,
    http::Response,
    tls::{RootCerts, TlsConfig},
};
pub use wait::named_wait;

pub type Reply = Response<Body>;

/// It follows no redirect and takes no status for an error, since each service has its own rules for those.
pub fn agent(timeout: Duration) -> Agent {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which neither service requires")]
    let tls = TlsConfig::builder()
        // The system's authorities include that of a company's proxy or mirror.
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = Agent::config_builder()
        .user_agent(concat!("memspec/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_recv_response(Some(Duration::from_secs(60)))
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .max_redirects(0);
    config.build().into()
}

pub fn header<'a, B>(reply: &'a Response<B>, name: &str) -> Option<&'a str> {
    str::from_utf8(reply.headers().get(name)?.as_bytes()).ok()
}

/// The body of a refusal, or nothing if it is too long to be a message.
pub fn explanation(reply: &mut Reply) -> String {
    reply.body_mut().with_config().limit(64 << 10).lossy_utf8(true).read_to_string().unwrap_or_default()
}
