//! Makes a certificate authority and the one serving certificate that it signs.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::DnsName;
use time::OffsetDateTime;

pub const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// A certificate is dated this many seconds back, so that an API server whose clock is slow accepts it.
const CLOCK_SKEW: i64 = 3600;

/// PEM texts. The authority's key is dropped once it has signed: a renewal makes a new authority, so
/// there is no long-lived key to steal.
pub struct Issued {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

/// The names of a Service inside its cluster. The API server checks the first.
pub fn service_names(service: &str, namespace: &str) -> [String; 2] {
    [format!("{service}.{namespace}.svc"), format!("{service}.{namespace}.svc.cluster.local")]
}

/// `names` are DNS names or IP addresses, and `now` is in Unix seconds.
pub fn issue(names: &[String], now: i64, lifetime: Duration) -> Result<Issued> {
    for name in names {
        let is_name = DnsName::try_from(name.strip_prefix("*.").unwrap_or(name)).is_ok();
        ensure!(is_name || name.parse::<IpAddr>().is_ok(), "{name:?} is neither a DNS name nor an IP address");
    }
    let not_before = OffsetDateTime::from_unix_timestamp(now - CLOCK_SKEW)?;
    let not_after = OffsetDateTime::from_unix_timestamp(now.saturating_add_unsigned(lifetime.as_secs()))
        .context("the certificate would outlast the year 9999")?;

    let mut authority = CertificateParams::default();
    // Two authorities share a bundle during a rotation, and a verifier tells them apart by name.
    authority.distinguished_name.push(DnType::CommonName, format!("podfit CA {now}"));
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    (authority.not_before, authority.not_after) = (not_before, not_after);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let mut serving = CertificateParams::new(names)?;
    serving.distinguished_name.push(DnType::CommonName, "podfit");
    serving.is_ca = IsCa::ExplicitNoCa;
    serving.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    serving.use_authority_key_identifier_extension = true;
    (serving.not_before, serving.not_after) = (not_before, not_after);
    let key = KeyPair::generate()?;
    let certificate = serving.signed_by(&key, &authority)?;

    Ok(Issued { authority: authority.pem(), certificate: certificate.pem(), key: key.serialize_pem() })
}
