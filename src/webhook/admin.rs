//! The plain HTTP port for probes and Prometheus.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::sync::watch;

use super::{Metrics, Phase};
use crate::tls::Identity;
use crate::watch::Cache;

pub struct Admin {
    pub cache: Arc<Cache>,
    pub identity: Arc<Identity>,
    pub metrics: Arc<Metrics>,
    pub phase: watch::Receiver<Phase>,
}

impl Admin {
    pub fn router(self) -> Router {
        Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readyz))
            .route("/metrics", get(metrics))
            .fallback(async || (StatusCode::NOT_FOUND, "this port has /healthz, /readyz and /metrics\n"))
            .with_state(Arc::new(self))
    }

    /// A stale cache is no reason: every replica would go at once, and each still answers `unknown`.
    fn why_not_ready(&self) -> Option<&'static str> {
        if *self.phase.borrow() != Phase::Serving {
            Some("shutting down\n")
        } else if self.identity.expires().is_none() {
            Some("waiting for a certificate\n")
        } else if !self.cache.is_ready() {
            Some("reading the cluster\n")
        } else {
            None
        }
    }
}

async fn readyz(State(admin): State<Arc<Admin>>) -> (StatusCode, &'static str) {
    admin.why_not_ready().map_or((StatusCode::OK, "ok\n"), |why| (StatusCode::SERVICE_UNAVAILABLE, why))
}

async fn metrics(State(admin): State<Arc<Admin>>) -> Response {
    match admin.metrics.render(&admin.cache, &admin.identity, admin.why_not_ready().is_none()) {
        Ok(text) => {
            ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
