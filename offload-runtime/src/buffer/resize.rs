//! Changes a `Buffer`'s length where its elements are.
//!
//! Growing leaves one fresh copy: the host's if that was fresh, or else a GPU's.

use super::{Buffer, Problem, or_raise};
use crate::device::{Allocation, Device};
use crate::model::address::DeviceAddress;
use crate::trace::Cause;
use offload_kernels::intrinsics;
use std::alloc::Layout;
use std::mem::{self, ManuallyDrop};

/// Consecutive elements that a region has pushed, in a GPU's memory that no work in flight uses.
pub(crate) struct Segment {
    pub device: &'static Device,
    /// `None` if they take no memory.
    pub allocation: Option<Allocation<DeviceAddress>>,
    pub len: usize,
}

impl Segment {
    /// Moves the elements of `segments` behind those of `vector`, which is as it was after a failure.
    ///
    /// # Safety
    /// They are valid values of `T`, with no pointers.
    pub unsafe fn append_to<T>(segments: &[Self], vector: &mut Vec<T>, cause: Cause) -> Result<(), Problem> {
        vector.reserve(segments.iter().map(|segment| segment.len).sum());
        let mut end = vector.len();
        for Self { device, allocation, len } in segments {
            if let Some(from) = allocation {
                // SAFETY: the vector has room, and the allocation has that many elements.
                unsafe {
                    device.download(vector.as_mut_ptr().add(end).cast(), from.address(), len * size_of::<T>(), cause)
                }?;
            }
            end += len;
        }
        // SAFETY: the downloads have initialised them.
        unsafe { vector.set_len(end) };
        Ok(())
    }
}

impl<T> Buffer<T> {
    /// Appends an element. If only a GPU has the others, it goes there, and they stay.
    ///
    /// ```
    /// let mut x = offload::Buffer::from(vec![1, 2]);
    /// x.push(3);
    /// assert_eq!(x[..], [1, 2, 3]);
    /// ```
    #[track_caller]
    pub fn push(&mut self, value: T) {
        refuse_on_gpu();
        let cause = Cause::caller();
        match or_raise(self.sole_device()) {
            None => or_raise(self.change_on_host(cause, |elements| elements.push(value))),
            Some(device) => or_raise(self.upload_behind(device, vec![value], cause)),
        }
    }

    /// Keeps the first `len` elements, if there are more. It moves no data, unless the others have destructors.
    ///
    /// ```
    /// let mut x = offload::Buffer::from(vec![1, 2, 3]);
    /// x.truncate(1);
    /// assert_eq!(x[..], [1]);
    /// ```
    #[track_caller]
    pub fn truncate(&mut self, len: usize) {
        refuse_on_gpu();
        or_raise(self.cut(len, Cause::caller()));
    }

    pub(crate) fn cut(&mut self, len: usize, cause: Cause) -> Result<(), Problem> {
        if len >= self.len() {
            return Ok(());
        }
        let Some(state) = self.state().filter(|_| !mem::needs_drop::<T>()) else {
            // Destructors may panic, so they run once the `Buffer` is whole again.
            return self.change_on_host(cause, |elements| elements.split_off(len)).map(drop);
        };
        let mut record = state.lock_to_write()?;
        record.copies.shrink(layout::<T>(len), cause)?;
        let has_memory = record.copies.host_memory().is_some();
        drop(record);
        // Host memory that is yet to come will have just the length.
        self.header.capacity = if has_memory { self.header.capacity } else { len };
        self.header.len = len;
        Ok(())
    }

    /// As `Vec::append`. After a failure the elements are as they were.
    pub(crate) fn append(&mut self, mut values: Vec<T>, cause: Cause) -> Result<(), Problem> {
        match self.sole_device()? {
            None => self.change_on_host(cause, |elements| match elements.capacity() {
                0 => *elements = values,
                _ => elements.append(&mut values),
            }),
            Some(device) => self.upload_behind(device, values, cause),
        }
    }

    /// Appends what a region has pushed, and keeps it on its GPU. After a failure the elements are as they were.
    ///
    /// # Safety
    /// The segments hold valid values of `T`, with no pointers.
    pub(crate) unsafe fn append_segments(&mut self, mut segments: Vec<Segment>, cause: Cause) -> Result<(), Problem> {
        segments.retain(|segment| segment.len > 0);
        let count = segments.iter().map(|segment| segment.len).sum();
        let is_managed = self.state().is_some_and(|state| !state.attached);
        let Some(device) = segments.first().map(|first| first.device).filter(|_| is_managed && size_of::<T>() > 0)
        else {
            let mut values = Vec::new();
            // SAFETY: they are valid values of `T`.
            unsafe { Segment::append_to(&segments, &mut values, cause) }?;
            return self.append(values, cause);
        };
        // The only segment of an empty `Buffer` becomes its memory.
        let is_whole = self.is_empty() && segments.len() == 1;
        let adopted = if is_whole { segments[0].allocation.take() } else { None };
        self.grow_on(device, count, adopted, cause, |mut to| {
            for Segment { allocation, len, .. } in &segments {
                let (Some(from), bytes) = (allocation.as_ref().map(Allocation::address), len * size_of::<T>()) else {
                    continue;
                };
                // SAFETY: both have room for the segment, and no work in flight uses either.
                unsafe { device.copy_within(to, from, bytes) }?;
                to = to + bytes;
            }
            Ok(())
        })
    }

    /// The GPU that has the elements, if the host could get them only from there.
    fn sole_device(&self) -> Result<Option<&'static Device>, Problem> {
        let Some(state) = self.state().filter(|state| !state.attached && size_of::<T>() > 0 && !self.is_empty()) else {
            return Ok(None);
        };
        Ok(state.lock_to_write()?.copies.sole_device())
    }

    fn upload_behind(&mut self, device: &'static Device, mut values: Vec<T>, cause: Cause) -> Result<(), Problem> {
        let (from, bytes) = (values.as_ptr().cast(), size_of_val(&*values));
        // SAFETY: there is room for the values, and no region uses the `Buffer`.
        self.grow_on(device, values.len(), None, cause, |to| unsafe { device.upload(to, from, bytes, cause) })?;
        // SAFETY: they have moved.
        unsafe { values.set_len(0) };
        Ok(())
    }

    /// Has `fill` write `count` more elements at an address on `device`, whose copy is then the only one. An empty
    /// `Buffer` may be given the memory that is to hold them.
    fn grow_on(
        &mut self,
        device: &'static Device,
        count: usize,
        adopted: Option<Allocation<DeviceAddress>>,
        cause: Cause,
        fill: impl FnOnce(DeviceAddress) -> crate::driver::Result<()>,
    ) -> Result<(), Problem> {
        let len = self.len().checked_add(count).expect("capacity overflow");
        let mut record = self.state().expect("it is managed").lock_to_write()?;
        let host = record.copies.grow_on(device, layout::<T>(len), adopted, cause, fill)?;
        drop(record);
        // SAFETY: the host's memory is a `Vec`'s, which the copies have given up.
        drop(host.map(|data| unsafe { Vec::from_raw_parts(data.cast::<T>(), 0, self.header.capacity) }));
        (self.header.len, self.header.capacity) = (len, len);
        Ok(())
    }

    /// Lends the elements as a `Vec`, whose memory is then the only copy. `change` panics only if it leaves that as it is.
    pub(crate) fn change_on_host<R>(
        &mut self,
        cause: Cause,
        change: impl FnOnce(&mut Vec<T>) -> R,
    ) -> Result<R, Problem> {
        let data = self.state().map_or(Ok(self.header.data.cast()), |state| state.host_mut(cause))?;
        // SAFETY: the host's memory is a `Vec`'s, and its elements are fresh.
        let mut elements =
            ManuallyDrop::new(unsafe { Vec::from_raw_parts(data.cast(), self.len(), self.header.capacity) });
        let result = change(&mut elements);
        (self.header.data, self.header.len, self.header.capacity) =
            (elements.as_mut_ptr(), elements.len(), elements.capacity());
        if let Some(state) = self.state() {
            state.lock_when_idle().copies.move_on_host(layout::<T>(self.len()), self.header.data.cast());
        }
        Ok(result)
    }
}

fn layout<T>(len: usize) -> Layout {
    Layout::array::<T>(len).expect("capacity overflow")
}

#[inline]
#[track_caller]
pub(crate) fn refuse_on_gpu() {
    assert!(
        !intrinsics::on_gpu(),
        "on a GPU, a region or a marked block cannot make a `Buffer` or change the length of one; do that before or after"
    );
}
