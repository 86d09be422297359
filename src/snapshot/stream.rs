//! Reads long JSON one object at a time, straight into the model: the file is never in memory, nor any tree of it.

use std::fmt;
use std::io::Read;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};
use smol_str::SmolStr;

use super::found::{Found, convert};
use super::{HEADER_KEY, Header};
use crate::api::{Kind, Object};
use crate::manifest::list::{ListCursor, Part};
use crate::manifest::window::{Failure, Place, Window};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const MAX_NESTED_LISTS: usize = 32;

/// Consumes the JSON values that the input starts with, unless the input is short or is not JSON.
pub fn read(window: &mut Window<impl Read>, found: &mut Found) -> Result<(), Failure> {
    window.slide()?;
    let mark = if window.rest().starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let inside = window.rest()[mark..].trim_ascii_start().strip_prefix(b"{");
    if window.ended() || !inside.is_some_and(|inside| inside.trim_ascii_start().starts_with(b"\"")) {
        return Ok(());
    }
    window.consume(mark);
    let mut stream = Stream { window, found };
    while stream.window.peek()? == Some(b'{') {
        stream.list_or_object(0)?;
    }
    Ok(())
}

struct Stream<'a, R> {
    window: &'a mut Window<R>,
    found: &'a mut Found,
}

impl<R: Read> Stream<'_, R> {
    fn list_or_object(&mut self, depth: usize) -> Result<(), Failure> {
        let start = self.window.place();
        if depth > MAX_NESTED_LISTS {
            return Err(start.failure(format!("lists are nested deeper than the limit of {MAX_NESTED_LISTS}")));
        }
        let mut fields = Map::new();
        // For a list, the items that have no type and came before the list's own.
        let mut untyped: Option<Vec<(Place, Value)>> = None;
        let (mut cursor, mut implied) = (ListCursor::default(), Type::default());
        loop {
            match cursor.advance(self.window)? {
                Part::Items => {
                    implied = Type::of(&fields).of_items();
                    untyped.get_or_insert_default();
                }
                Part::Item => self.item(&implied, untyped.get_or_insert_default(), depth)?,
                Part::Field(place, key) => {
                    let (_, value) = self.window.value()?;
                    if key == HEADER_KEY {
                        self.found.loaded.header =
                            Some(Header::read(&value).map_err(|message| place.failure(message))?);
                    }
                    fields.insert(key, value);
                }
                Part::End => break,
            }
        }

        let own = Type::of(&fields);
        self.found.anything = true;
        match untyped {
            Some(items) => items.iter().try_for_each(|(place, item)| self.put(*place, &own.of_items(), item)),
            None => self.put(start, &own, &Value::Object(fields)),
        }
    }

    fn item(&mut self, implied: &Type, untyped: &mut Vec<(Place, Value)>, depth: usize) -> Result<(), Failure> {
        let (written, _) = self.window.look(|json| Type::peek(json))?;
        let own = if written == Type::default() { implied } else { &written };
        if own.kind.is_empty() {
            untyped.push(self.window.value()?);
            return Ok(());
        }
        if own.kind.ends_with("List") {
            return self.list_or_object(depth + 1);
        }
        if own.kind == "Event" {
            return self.window.value().map(|(_, event)| self.found.put_event(&event));
        }
        let Some(kind) = own.held().map_err(|message| self.window.place().failure(message))? else {
            return self.window.value::<IgnoredAny>().map(drop);
        };
        match self.window.look(|json| Object::read(kind, json)) {
            Ok((object, length)) => {
                self.window.consume(length);
                self.found.put(object);
            }
            // As a value it gets kubectl's reading of a repeated key, or else an error that names the field.
            Err(Failure::At { line, column, .. }) => {
                let (_, value) = self.window.value()?;
                self.found.put(convert(kind, &value).map_err(|(_, message)| Failure::At { line, column, message })?);
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn put(&mut self, place: Place, own: &Type, value: &Value) -> Result<(), Failure> {
        if let Some(kind) = own.held().map_err(|message| place.failure(message))? {
            self.found.put(convert(kind, value).map_err(|(_, message)| place.failure(message))?);
        } else if own.kind == "Event" {
            self.found.put_event(value);
        }
        Ok(())
    }
}

/// An object's `apiVersion` and `kind`, each empty if it is missing.
#[derive(Default, PartialEq)]
struct Type {
    api_version: SmolStr,
    kind: SmolStr,
}

impl Type {
    fn of(fields: &Map<String, Value>) -> Self {
        let text = |key| fields.get(key).and_then(Value::as_str).unwrap_or_default().into();
        Self { api_version: text("apiVersion"), kind: text("kind") }
    }

    /// Reads no further than it must, which is two keys in what kubectl prints.
    fn peek<'de, D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let mut found = Self::default();
        match json.deserialize_map(&mut found) {
            // Stopping before the closing brace counts as an error.
            Err(error) if !found.is_whole() => Err(error),
            _ => Ok(found),
        }
    }

    fn is_whole(&self) -> bool {
        !self.api_version.is_empty() && !self.kind.is_empty()
    }

    /// The type of a `PodList`'s items, which the API server leaves out of them.
    fn of_items(&self) -> Self {
        match self.kind.strip_suffix("List") {
            Some(kind) if self.is_whole() => Self { api_version: self.api_version.clone(), kind: kind.into() },
            _ => Self::default(),
        }
    }

    fn held(&self) -> Result<Option<Kind>, &'static str> {
        if self.is_whole() {
            Ok(Kind::of(&self.api_version, &self.kind))
        } else {
            Err("this object needs both apiVersion and kind")
        }
    }
}

impl<'de> Visitor<'de> for &mut Type {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while !self.is_whole()
            && let Some(key) = fields.next_key::<SmolStr>()?
        {
            match key.as_str() {
                "apiVersion" => self.api_version = fields.next_value()?,
                "kind" => self.kind = fields.next_value()?,
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}
