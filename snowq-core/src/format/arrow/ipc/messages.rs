//! Finds the schema, the dictionaries and the record batches of a file or a stream.

use std::fmt::Display;
use std::ops::Range;

use arrow_ipc::{Endianness, Message, MessageHeader};
use arrow_schema::{DataType, Schema};

use super::body::Body;
use super::damaged;
use crate::format::input::Input;
use crate::{Error, Result};

const MAGIC: &[u8] = b"ARROW1";
/// What stands before the length of a message, except in streams from before Arrow 0.15.
const CONTINUATION: u32 = u32::MAX;

/// Everything in a file but the bodies of its messages.
#[derive(Debug)]
pub struct Contents {
    pub schema: Schema,
    /// For each field, the dictionary that it has.
    pub dictionary_ids: Vec<Option<i64>>,
    pub dictionaries: Vec<Dictionary>,
    pub batches: Vec<Body>,
}

/// Values that extend or replace those of a dictionary.
#[derive(Debug)]
pub struct Dictionary {
    pub id: i64,
    pub is_delta: bool,
    /// The first record batch that they hold for.
    pub first_batch: usize,
    pub body: Body,
}

impl Contents {
    pub fn read(input: &Input) -> Result<Self> {
        let reader = Reader { input, len: input.len()? };
        match input.start()? {
            start if start.starts_with(MAGIC) => reader.file(),
            start if start.starts_with(b"FEA1") => Err(input.fault(
                None,
                "this is Feather version 1, which is not Arrow IPC; save it again as version 2"
                    .to_owned(),
            )),
            _ => reader.stream(),
        }
    }
}

struct Reader<'a> {
    input: &'a Input,
    len: u64,
}

impl Reader<'_> {
    fn damaged(&self, cause: impl Display) -> Error {
        damaged(self.input, None, cause)
    }

    fn within(&self, start: u64, len: u64) -> Result<Range<u64>> {
        let end = start.checked_add(len).filter(|&end| end <= self.len);
        Ok(start..end.ok_or_else(|| self.damaged("a message goes past its end"))?)
    }

    fn bytes(&self, start: u64, len: u64) -> Result<Vec<u8>> {
        self.within(start, len)?;
        let mut bytes = vec![0; len as usize];
        if self.input.read(start, &mut bytes)? < bytes.len() {
            return Err(self.input.shrunk());
        }
        Ok(bytes)
    }

    fn word(&self, at: u64) -> Result<u32> {
        Ok(self.bytes(at, 4)?.try_into().map_or(0, u32::from_le_bytes))
    }

    fn file(&self) -> Result<Contents> {
        let tail = self.len.saturating_sub(4 + MAGIC.len() as u64);
        if self.bytes(tail, self.len - tail)?.get(4..) != Some(MAGIC) {
            return Err(self.damaged("it has no footer"));
        }
        let len = self.word(tail)?.into();
        let footer = self.bytes(tail.wrapping_sub(len), len)?;
        let footer = arrow_ipc::root_as_footer(&footer).map_err(|cause| self.damaged(cause))?;
        let mut contents = self.start(footer.schema())?;
        let batches = footer.recordBatches().into_iter().flatten();
        for block in footer.dictionaries().into_iter().flatten().chain(batches) {
            let at = block.offset().cast_unsigned();
            self.message(at, |message, body| self.add(&mut contents, message, body))?
                .ok_or_else(|| self.damaged("its footer points to no message"))?;
        }
        if contents.batches.len() != footer.recordBatches().map_or(0, |blocks| blocks.len()) {
            return Err(self.damaged("its footer points to the wrong messages"));
        }
        Ok(contents)
    }

    fn stream(&self) -> Result<Contents> {
        let first = self.message(0, |message, _| self.start(message.header_as_schema()));
        let (mut contents, mut at) = match first {
            Ok(Some(first)) => first,
            Err(error) if self.word(0).is_ok_and(|word| word == CONTINUATION) => return Err(error),
            _ => return Err(self.input.fault(None, "this is not an Arrow IPC file".to_owned())),
        };
        while let Some(((), next)) =
            self.message(at, |message, body| self.add(&mut contents, message, body))?
        {
            at = next;
        }
        if self.len - at > 8 {
            return Err(self.damaged("more bytes follow the end of its stream"));
        }
        Ok(contents)
    }

    /// What `take` makes of the message at `at` and the place of its body, and where that ends.
    fn message<T>(
        &self,
        mut at: u64,
        take: impl FnOnce(Message<'_>, Range<u64>) -> Result<T>,
    ) -> Result<Option<(T, u64)>> {
        let mut len = if at == self.len { 0 } else { self.word(at)? };
        if len == CONTINUATION {
            at += 4;
            len = self.word(at)?;
        }
        if len == 0 {
            return Ok(None);
        }
        let bytes = self.bytes(at + 4, len.into())?;
        let message = arrow_ipc::root_as_message(&bytes).map_err(|cause| self.damaged(cause))?;
        let body = self.within(at + 4 + u64::from(len), message.bodyLength().cast_unsigned())?;
        Ok(Some((take(message, body.clone())?, body.end)))
    }

    fn start(&self, schema: Option<arrow_ipc::Schema<'_>>) -> Result<Contents> {
        let schema = schema.ok_or_else(|| self.damaged("it has no schema"))?;
        if schema.endianness() != Endianness::Little {
            return Err(self.input.fault(None, "SnowQ cannot read big-endian Arrow".to_owned()));
        }
        let fields = schema.fields().into_iter().flatten();
        Ok(Contents {
            dictionary_ids: fields.map(|field| Some(field.dictionary()?.id())).collect(),
            schema: arrow_ipc::convert::try_fb_to_schema(schema).map_err(|e| self.damaged(e))?,
            dictionaries: Vec::new(),
            batches: Vec::new(),
        })
    }

    fn add(&self, contents: &mut Contents, message: Message<'_>, body: Range<u64>) -> Result<()> {
        let fields = contents.schema.fields();
        let locate = |header: Option<_>, types: Vec<&DataType>| {
            let body = header.and_then(|header| Body::new(header, message.version(), &types, body));
            body.ok_or_else(|| self.damaged("a record batch does not fit the schema"))
        };
        if message.header_type() != MessageHeader::DictionaryBatch {
            let types = fields.iter().map(|field| field.data_type()).collect();
            contents.batches.push(locate(message.header_as_record_batch(), types)?);
            return Ok(());
        }
        let header = message.header_as_dictionary_batch();
        let header = header.ok_or_else(|| self.damaged("a dictionary has no header"))?;
        // Any other dictionary is inside a column that cannot be read.
        if let Some(place) = contents.dictionary_ids.iter().position(|&id| id == Some(header.id()))
        {
            let values = super::value_type(fields[place].data_type());
            contents.dictionaries.push(Dictionary {
                id: header.id(),
                is_delta: header.isDelta(),
                first_batch: contents.batches.len(),
                body: locate(header.data(), vec![values])?,
            });
        }
        Ok(())
    }
}
