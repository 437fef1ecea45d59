//! Keeps an interrupt from ending the program while it has files to put in place or to remove.

/// Runs `work`. A signal that asks the program to end meanwhile takes effect afterwards, just as it
/// would have: one that the parent had ignored, as `nohup` does, is still ignored.
#[cfg(unix)]
pub fn held<T>(work: impl FnOnce() -> T) -> T {
    use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    use nix::sys::signal::{SigSet, SigmaskHow};

    let ending = SigSet::from_iter([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ]);
    let before = ending.thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let result = work();
    // Neither call can fail with these arguments.
    _ = before.and_then(|before| before.thread_set_mask());
    result
}

/// Runs `work`. This system has no signals to hold.
#[cfg(not(unix))]
pub fn held<T>(work: impl FnOnce() -> T) -> T {
    work()
}
