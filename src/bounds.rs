//! What bounds the memory that outside input takes: as it arrives, and once it is parsed.

use std::sync::Arc;

use memmap2::MmapMut;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Whether `json` has more than `most` values and keys, without parsing it. Parsed, a value of a few bytes can take
/// hundreds, so a limit on the text alone is not enough.
pub fn has_more_values(json: &[u8], most: usize) -> bool {
    // This counts those inside strings too, but is many times quicker.
    let marks = |part: &[u8]| usize::from(part.iter().map(|byte| u8::from(is_mark(*byte))).fold(0, u8::wrapping_add));
    if json.len() <= most || json.chunks(128).map(marks).sum::<usize>() <= most {
        return false;
    }
    let (mut bytes, mut in_string, mut values) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next().filter(|_| values <= most) {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (_, false) if is_mark(*byte) => values += 1,
            _ => (),
        }
    }
    values > most
}

/// Whether a value or a key follows it.
fn is_mark(byte: u8) -> bool {
    (byte == b'[') | (byte == b'{') | (byte == b',') | (byte == b':')
}

/// The bytes that all large bodies may hold at one time. A small body needs none of them, and so is never crowded out.
#[derive(Clone)]
pub struct Room {
    left: Arc<Semaphore>,
    small: usize,
    largest: usize,
}

/// A body as it arrives. Dropping it gives back its share of the room.
pub struct Held {
    room: Room,
    small: Vec<u8>,
    /// With a permit for each byte that is filled. It has pages of its own, which the allocator would keep for a while.
    large: Option<(MmapMut, OwnedSemaphorePermit)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Excess {
    /// This body is over the largest size.
    Alone,
    /// The room is full.
    Together,
}

impl Room {
    pub fn new(small: usize, largest: usize, together: usize) -> Room {
        Room { left: Arc::new(Semaphore::new(together)), small, largest }
    }

    pub fn hold(&self) -> Held {
        Held { room: self.clone(), small: Vec::new(), large: None }
    }
}

impl Held {
    /// Never waits for room: bodies that waited would fill a shared connection's window, and stall those that have it.
    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Excess> {
        let (held, size) = (self.bytes().len(), self.bytes().len() + chunk.len());
        if size > self.room.largest {
            return Err(Excess::Alone);
        }
        if size <= self.room.small {
            self.small.extend_from_slice(chunk);
            return Ok(());
        }
        let owed = u32::try_from(self.small.len() + chunk.len()).map_err(|_| Excess::Alone)?;
        let more = self.room.left.clone().try_acquire_many_owned(owed).map_err(|_| Excess::Together)?;
        let pages = match &mut self.large {
            Some((pages, share)) => {
                share.merge(more);
                pages
            }
            None => {
                let mut pages = MmapMut::map_anon(self.room.largest).map_err(|_| Excess::Together)?;
                pages[..held].copy_from_slice(&std::mem::take(&mut self.small));
                &mut self.large.insert((pages, more)).0
            }
        };
        pages[held..size].copy_from_slice(chunk);
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        self.large.as_ref().map_or(&self.small, |(pages, share)| &pages[..share.num_permits()])
    }
}
