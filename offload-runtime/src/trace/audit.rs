//! The accounts of `OFFLOAD_RECORD` and `OFFLOAD_VERIFY`, and their reports.

use crate::compare::{self, Mismatch};
use crate::model::fork::Owner;
use crate::model::hooks::Hooks;
use crate::model::lock;
use crate::model::request::Site;
use crate::model::settings::{Record, Settings};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;
use std::sync::Mutex;

pub(crate) struct Audit {
    pub verifies: bool,
    pub record: Option<Record>,
    hooks: &'static dyn Hooks,
    owner: Owner,
    /// By file and line, so the instantiations of a generic region count together.
    regions: Mutex<BTreeMap<(&'static str, u32), Account>>,
}

#[derive(Default)]
struct Account {
    launches: u64,
    chosen: u64,
    recorded: u64,
    verified: u64,
    /// Those of the kernels that have been verified.
    exceptions: u32,
    largest: Option<Mismatch>,
    /// What has been said of the region.
    said: BTreeSet<String>,
}

impl Audit {
    /// `None` if both settings are off.
    pub fn new(settings: &Settings, hooks: &'static dyn Hooks) -> Option<Self> {
        let (verifies, record, owner) = (settings.verify, settings.record.clone(), Owner::this_process());
        (verifies || record.is_some()).then(|| Self { verifies, record, hooks, owner, regions: Mutex::default() })
    }

    /// Counts a launch, and gives its number if it is to be recorded.
    pub fn count(&self, site: &Site) -> Option<u64> {
        self.update(site, |account| {
            account.launches += 1;
            let Record { region, launches, .. } = self.record.as_ref()?;
            let suits =
                region.as_ref().is_none_or(|(file, line)| Path::new(site.file).ends_with(file) && site.line == *line);
            let is_chosen = suits && launches.contains(&account.launches);
            account.chosen += u64::from(is_chosen);
            is_chosen.then_some(account.launches)
        })
    }

    pub fn recorded(&self, site: &Site) {
        self.update(site, |account| account.recorded += 1);
    }

    /// `largest` is the largest difference, of a kernel that is not exact.
    pub fn verified(&self, site: &Site, exceptions: u32, largest: Option<Mismatch>) {
        self.update(site, |account| {
            account.verified += 1;
            account.exceptions |= exceptions;
            if largest.as_ref().map(|it| it.distance) > account.largest.as_ref().map(|it| it.distance) {
                account.largest = largest;
            }
        });
    }

    /// Prints something about a region, unless it has done so before.
    pub fn say(&self, site: &Site, text: impl Display) {
        if self.update(site, |account| account.said.insert(text.to_string())) {
            self.hooks.say(format_args!("{site}: {text}"));
        }
    }

    /// Prints the reports that are due at exit.
    pub fn finish(&self) {
        if !self.owner.is_this_process() {
            return;
        }
        let regions = lock(&self.regions);
        let total = |count: fn(&Account) -> u64| regions.values().map(count).sum::<u64>();
        let launches = total(|account| account.launches);
        if launches == 0 {
            let names = [self.record.as_ref().map(|_| "OFFLOAD_RECORD"), self.verifies.then_some("OFFLOAD_VERIFY")];
            let say = |name| self.hooks.say(format_args!("{name} had nothing to do, since no region ran on a GPU"));
            return names.into_iter().flatten().for_each(say);
        }
        if let Some(Record { folder, .. }) = &self.record {
            let (recorded, chosen) = (total(|account| account.recorded), total(|account| account.chosen));
            if chosen == 0 {
                let each = regions.iter().map(|((file, line), it)| format!("\n  {file}:{line}#{}", it.launches));
                let last: String = each.collect();
                self.hooks.say(format_args!("OFFLOAD_RECORD_ONLY chose no launch. Each region's last one was:{last}"));
            } else {
                let folder = folder.display();
                self.hooks.say(format_args!("recorded {recorded} of {chosen} chosen launches, in {folder}"));
            }
        }
        if self.verifies {
            for ((file, line), Account { exceptions, largest, .. }) in &*regions {
                let reasons = compare::reasons(*exceptions);
                let found = largest.as_ref().map_or("it did not differ from the CPU".into(), |it| {
                    let values = it.describe(["on the GPU", "on the CPU"]);
                    format!("its largest difference is {:.1e}, where {values}", it.distance)
                });
                if !reasons.is_empty() {
                    self.hooks.say(format_args!("{file}:{line} is not exact ({reasons}): {found}"));
                }
            }
            let verified = total(|account| account.verified);
            self.hooks.say(format_args!("compared {verified} of {launches} launches with the CPU"));
        }
    }

    fn update<R>(&self, site: &Site, change: impl FnOnce(&mut Account) -> R) -> R {
        change(lock(&self.regions).entry((site.file, site.line)).or_default())
    }
}
