//! Ends connections that are too slow or idle for too long.
//!
//! hyper's header timeout cannot do this alone: it also runs between requests, where it has to be long.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// From the first byte of a request, or the start of the connection, to the first byte of the answer.
    pub request: Duration,
    /// From an answer to the next request.
    pub idle: Duration,
    /// For reading, at the close, whatever the client is still sending.
    pub linger: Duration,
}

enum Stage {
    Request,
    Idle,
    Lingering,
}

pub struct TimedStream<S> {
    stream: S,
    pace: Timeouts,
    stage: Stage,
    deadline: Instant,
    alarm: Pin<Box<Sleep>>,
}

impl<S> TimedStream<S> {
    pub fn new(stream: S, pace: Timeouts) -> Self {
        let alarm = Box::pin(sleep(pace.request));
        Self { stream, pace, stage: Stage::Request, deadline: alarm.deadline(), alarm }
    }

    fn enter(&mut self, stage: Stage) {
        let allowed = match stage {
            Stage::Request => self.pace.request,
            Stage::Idle => self.pace.idle,
            Stage::Lingering => self.pace.linger,
        };
        (self.stage, self.deadline) = (stage, Instant::now() + allowed);
        // An alarm that rings too early is set again then, which spares two timer updates for each request.
        if self.deadline < self.alarm.deadline() {
            self.alarm.as_mut().reset(self.deadline);
        }
    }

    /// Passes `poll` on, unless it is pending past the deadline.
    fn timed<T>(&mut self, cx: &mut Context<'_>, poll: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        while poll.is_pending() {
            ready!(self.alarm.as_mut().poll(cx));
            if self.alarm.deadline() >= self.deadline {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            self.alarm.as_mut().reset(self.deadline);
        }
        poll
    }

    fn wrote(&mut self, cx: &mut Context<'_>, poll: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if matches!(self.stage, Stage::Request) {
            self.enter(Stage::Idle);
        }
        self.timed(cx, poll)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for TimedStream<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if poll.is_ready() && matches!(self.stage, Stage::Idle) {
            self.enter(Stage::Request);
        }
        self.timed(cx, poll)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for TimedStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.wrote(cx, poll)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_flush(cx);
        self.timed(cx, poll)
    }

    /// Closing a socket with unread input resets it, and a client that is still sending a body that was
    /// refused would lose the refusal.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !matches!(self.stage, Stage::Lingering) {
            let poll = Pin::new(&mut self.stream).poll_shutdown(cx);
            ready!(self.timed(cx, poll))?;
            self.enter(Stage::Lingering);
        }
        let mut sink = [0; 16 << 10];
        while Instant::now() < self.deadline {
            let mut unread = ReadBuf::new(&mut sink);
            if ready!(self.as_mut().poll_read(cx, &mut unread)).is_err() || unread.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    const SOON: Duration = Duration::from_millis(20);
    const NEVER: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn request_that_trickles_in_times_out() {
        let (mut client, server) = duplex(64);
        let mut server = TimedStream::new(server, Timeouts { request: SOON, idle: NEVER, linger: NEVER });
        server.write_all(b"an earlier answer").await.unwrap();
        tokio::spawn(async move {
            while client.write_all(b".").await.is_ok() {
                sleep(SOON / 4).await;
            }
        });
        assert_eq!(server.read_to_end(&mut Vec::new()).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[tokio::test]
    async fn idle_connection_times_out() {
        let (_client, server) = duplex(64);
        let mut server = TimedStream::new(server, Timeouts { request: NEVER, idle: SOON, linger: NEVER });
        server.write_all(b"answer").await.unwrap();
        assert_eq!(server.read_u8().await.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[tokio::test]
    async fn pause_between_requests_is_not_a_slow_request() {
        let (mut client, server) = duplex(64);
        let mut server = TimedStream::new(server, Timeouts { request: SOON, idle: NEVER, linger: NEVER });
        server.write_all(b"answer").await.unwrap();
        let later = async {
            sleep(SOON * 3).await;
            client.write_u8(7).await.unwrap();
        };
        assert_eq!(tokio::join!(server.read_u8(), later).0.unwrap(), 7);
    }
}
