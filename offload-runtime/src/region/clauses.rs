//! How an expansion gives the values of its clauses.

use crate::model::request::Clauses;
use offload_kernels::array::borrows::Borrows;
use offload_kernels::source::integer::Term;

impl Clauses {
    /// No clause but, perhaps, `nowait`.
    #[inline]
    pub const fn new(nowait: bool) -> Self {
        Self { offload: true, device: None, num_teams: None, thread_limit: None, nowait, default_nowait: false }
    }

    /// Adds an item's default `nowait`. The region must then end in `Launched::wait_unless_only_buffers`.
    #[inline]
    pub fn with_default_nowait(self) -> Self {
        Self { default_nowait: true, ..self }
    }

    /// Settles the default `nowait`, for a region with the borrows `B`.
    #[inline(always)]
    pub(super) fn writing<B: Borrows>(self) -> Self {
        Self { nowait: self.nowait | (B::ONLY_BUFFERS & self.default_nowait), ..self }
    }

    /// Adds `if(condition)`.
    #[inline]
    pub fn with_if(self, condition: bool) -> Self {
        Self { offload: self.offload && condition, ..self }
    }

    /// Adds `device(number)`.
    #[inline]
    #[track_caller]
    pub fn with_device(self, number: &impl Term) -> Self {
        let number = number.widen();
        let earlier = self.device.unwrap_or(number);
        assert!(earlier == number, "the region has both `device({earlier})` and `device({number})`");
        Self { device: Some(number), ..self }
    }

    /// Adds `num_teams(limit)`.
    #[inline]
    pub fn with_num_teams(self, limit: &impl Term) -> Self {
        Self { num_teams: Some(limit.widen().min(self.num_teams.unwrap_or(i128::MAX))), ..self }
    }

    /// Adds `thread_limit(limit)`.
    #[inline]
    pub fn with_thread_limit(self, limit: &impl Term) -> Self {
        Self { thread_limit: Some(limit.widen().min(self.thread_limit.unwrap_or(i128::MAX))), ..self }
    }

    /// The most threads that may share an inner loop.
    #[inline(always)]
    #[track_caller]
    pub(super) fn inner_limit(self) -> u32 {
        let limit = self.thread_limit.unwrap_or(i128::MAX);
        assert!(limit >= 1, "`thread_limit({limit})` must be at least 1");
        limit.min(u32::MAX.into()) as u32
    }
}
