//! Reads the answer to a list as it arrives, so that a page of any length takes little memory.

use std::pin::Pin;

use futures::{AsyncRead, AsyncReadExt};
use serde::Deserialize;
use serde::de::Error;
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::failure::{Failure, REQUEST_TIMEOUT};

/// How many bytes are read at a time.
const STEP: usize = 256 << 10;

pub struct Page {
    body: Pin<Box<dyn AsyncRead + Send>>,
    bytes: Vec<u8>,
    /// How many of the bytes have been dealt with.
    at: usize,
    stage: Stage,
    position: Option<Position>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Position {
    pub resource_version: String,
    /// Empty on the last page.
    #[serde(rename = "continue")]
    pub next_page: String,
}

/// What comes next in the JSON.
#[derive(PartialEq)]
enum Stage {
    List,
    Key,
    ValueOf(String),
    Item,
    Nothing,
}

impl Page {
    pub fn new(body: impl AsyncRead + Send + 'static) -> Self {
        Self { body: Box::pin(body), bytes: Vec::new(), at: 0, stage: Stage::List, position: None }
    }

    /// The items that the next stretch of the answer completes, or `None` after the last.
    pub async fn items(&mut self) -> Result<Option<Vec<&RawValue>>, Failure> {
        self.bytes.drain(..std::mem::take(&mut self.at));
        let mut stretch = self.body.as_mut().take(STEP as u64);
        if timeout(REQUEST_TIMEOUT, stretch.read_to_end(&mut self.bytes)).await?.map_err(Failure::other)? == 0 {
            return Ok(None);
        }
        let mut items = Vec::new();
        while let Some(&next) = self.bytes.get(self.at) {
            match (&self.stage, next) {
                (_, b' ' | b'\t' | b'\r' | b'\n') | (Stage::Key | Stage::Item, b',') | (Stage::ValueOf(_), b':') => {}
                (Stage::List, b'{') | (Stage::Item, b']') => self.stage = Stage::Key,
                (Stage::Key, b'}') => self.stage = Stage::Nothing,
                (Stage::ValueOf(key), b'[') if key == "items" => self.stage = Stage::Item,
                (Stage::List | Stage::Nothing, _) => return Err(serde_json::Error::custom("it is not a list").into()),
                (stage, _) => {
                    let Some(value) = first_value(&self.bytes[self.at..])? else { break };
                    self.at += value.get().len();
                    match stage {
                        Stage::Key => self.stage = Stage::ValueOf(serde_json::from_str(value.get())?),
                        Stage::ValueOf(key) => {
                            if key == "metadata" {
                                self.position = Some(serde_json::from_str(value.get())?);
                            }
                            self.stage = Stage::Key;
                        }
                        _ => items.push(value),
                    }
                    continue;
                }
            }
            self.at += 1;
        }
        Ok(Some(items))
    }

    /// Half a list must not pass for a whole one: everything after the cut would count as deleted.
    pub fn end(self) -> Result<Position, Failure> {
        let position = self.position.filter(|_| self.stage == Stage::Nothing);
        Ok(position.ok_or_else(|| serde_json::Error::custom("it is not a whole list"))?)
    }
}

/// `None` until something follows it, which is the only sign that a number is complete.
fn first_value(bytes: &[u8]) -> serde_json::Result<Option<&RawValue>> {
    match <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(bytes)) {
        Ok(value) => Ok((value.get().len() < bytes.len()).then_some(value)),
        // A number that is cut after its sign, point or exponent mark is called invalid, not unfinished.
        Err(error) if error.is_eof() || bytes.last().is_some_and(|last| b"-+.eE".contains(last)) => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use futures::io::Cursor;

    use super::*;

    async fn read(text: &str) -> Result<(Vec<String>, String), Failure> {
        let (mut page, mut all) = (Page::new(Cursor::new(text.to_owned())), Vec::new());
        while let Some(items) = page.items().await? {
            all.extend(items.iter().map(|item| item.get().to_owned()));
        }
        Ok((all, page.end()?.next_page))
    }

    const ITEM: &str = r#"{"a":"é\u00e9]},\"","b":[-1.5e+3,true,null]}"#;

    fn list() -> String {
        format!(r#"{{"n": 12, "items": [{ITEM}, {ITEM}], "metadata": {{"resourceVersion": "7", "continue": "on"}}}}"#)
    }

    #[tokio::test]
    async fn list_reads_alike_wherever_a_stretch_ends() {
        for cut in 0..=list().len() {
            let padded = " ".repeat(STEP - cut) + &list() + "\n";
            assert_eq!(read(&padded).await.unwrap(), (vec![ITEM.to_owned(); 2], "on".to_owned()), "cut at {cut}");
        }
    }

    #[tokio::test]
    async fn empty_list_may_have_null_for_its_items() {
        let (items, next_page) = read(r#"{"metadata":{"resourceVersion":"7"},"items":null}"#).await.unwrap();
        assert!(items.is_empty() && next_page.is_empty());
    }

    #[tokio::test]
    async fn answer_that_is_cut_short_or_no_list_is_an_error() {
        let whole = list();
        for text in whole.char_indices().map(|(end, _)| &whole[..end]).chain(["<html>", "{}", "[]"]) {
            assert!(read(text).await.is_err(), "{text}");
        }
    }
}
