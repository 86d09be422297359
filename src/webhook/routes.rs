//! `POST /validate`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use tokio::task::block_in_place;
use tracing::debug;

use super::body::Intake;
use super::decision::action_name;
use super::protocol::Request;
use super::reviewer::SMALL_BODY;
use super::{Metrics, Outcomes, Recorder, Reviewer, wording};

struct Webhook {
    intake: Intake,
    reviewer: Reviewer,
    metrics: Arc<Metrics>,
    events: Option<Recorder>,
    outcomes: Option<Arc<Outcomes>>,
}

pub fn router(
    reviewer: Reviewer,
    metrics: Arc<Metrics>,
    events: Option<Recorder>,
    outcomes: Option<Arc<Outcomes>>,
) -> Router {
    let webhook = Webhook { intake: Intake::default(), reviewer, metrics, events, outcomes };
    Router::new()
        .route("/validate", post(validate))
        .fallback(async || (StatusCode::NOT_FOUND, "the webhook is at POST /validate\n"))
        .with_state(Arc::new(webhook))
}

async fn validate(State(webhook): State<Arc<Webhook>>, request: axum::extract::Request) -> Response {
    let (head, body) = request.into_parts();
    let body = match webhook.intake.take(body).await {
        Ok(body) => body,
        Err((code, cause)) => return webhook.refuse(code, cause),
    };
    let started = Instant::now();
    // Even passing over a large body takes milliseconds, for which other connections must not wait.
    let parse = || Request::parse(&body.bytes);
    let request = match if body.bytes.len() > SMALL_BODY { block_in_place(parse) } else { parse() } {
        Ok(request) => request,
        Err(cause) => {
            let cause = format!("the body is not an admission.k8s.io/v1 AdmissionReview: {cause}");
            return webhook.refuse(StatusCode::BAD_REQUEST, &cause);
        }
    };
    let deadline = started + webhook.reviewer.allowance(head.uri.query().and_then(timeout));
    let decision = webhook.reviewer.review(&body.bytes, &request, deadline).await;

    webhook.metrics.reviewed(&decision, started.elapsed());
    debug!(uid = ?request.uid, verdict = decision.verdict.name(), action = action_name(decision.action), "answered");
    if let (Some(events), Some(notice)) = (&webhook.events, decision.notice) {
        events.record(notice);
    }
    if let (Some(outcomes), Some(prediction)) = (&webhook.outcomes, decision.prediction) {
        outcomes.follow(prediction);
    }
    match decision.answer.to_review(&request.uid) {
        Ok(review) => ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], review).into_response(),
        Err(error) => webhook.refuse(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

impl Webhook {
    fn refuse(&self, code: StatusCode, cause: &str) -> Response {
        self.metrics.refused(code);
        (code, wording::line(cause) + "\n").into_response()
    }
}

/// The API server adds `?timeout=2s`, always in whole seconds.
fn timeout(query: &str) -> Option<Duration> {
    let value = query.split('&').find_map(|parameter| parameter.strip_prefix("timeout="))?;
    value.strip_suffix('s')?.parse().ok().filter(|seconds| *seconds > 0).map(Duration::from_secs)
}
