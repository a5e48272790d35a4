//! Why the kernel does not let us sample, and what would change its mind.

use std::{fs, io};

/// At this level of `kernel.perf_event_paranoid` and below, a user may sample their own programs.
const HIGHEST_PARANOIA: i32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("kernel.perf_event_paranoid is {0}, which forbids sampling")]
    Paranoid(i32),
    #[error("perf_event_open is forbidden, although kernel.perf_event_paranoid allows it")]
    Filtered,
    #[error("the kernel has no perf_event_open, or is older than 4.3")]
    Unsupported,
    #[error("no memory may be locked for the samples")]
    LockedMemory,
    #[error("stacks can be sampled only on x86-64")]
    Architecture,
    #[error("{0}")]
    Other(io::Error),
}

impl Refusal {
    pub(crate) fn of_opening(error: io::Error) -> Self {
        let setting = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
        Self::under(
            setting.ok().and_then(|text| text.trim().parse().ok()),
            error,
        )
    }

    fn under(paranoia: Option<i32>, error: io::Error) -> Self {
        match (error.raw_os_error(), paranoia) {
            (Some(libc::EACCES | libc::EPERM), Some(level)) if level > HIGHEST_PARANOIA => {
                Self::Paranoid(level)
            }
            (Some(libc::EACCES | libc::EPERM), _) => Self::Filtered,
            (Some(libc::ENOSYS | libc::EINVAL | libc::ENOENT | libc::ENODEV), _) => {
                Self::Unsupported
            }
            _ => Self::Other(error),
        }
    }

    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Paranoid(_) => "run `sudo sysctl kernel.perf_event_paranoid=2`",
            Self::Filtered => {
                "a seccomp filter or a security module is in the way; Docker needs `--cap-add PERFMON`"
            }
            Self::LockedMemory => {
                "raise `ulimit -l`, or `sudo sysctl kernel.perf_event_mlock_kb=2048`"
            }
            Self::Unsupported | Self::Architecture | Self::Other(_) => "record without --stacks",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_setting_only_if_that_is_the_cause() {
        let remedy = |paranoia, errno| {
            Refusal::under(paranoia, io::Error::from_raw_os_error(errno)).remedy()
        };
        for debian_and_ubuntu in [3, 4] {
            assert!(
                remedy(Some(debian_and_ubuntu), libc::EACCES).contains("perf_event_paranoid=2")
            );
        }
        assert!(remedy(Some(2), libc::EPERM).contains("PERFMON"));
        assert!(remedy(None, libc::ENOSYS).contains("without --stacks"));
    }
}
