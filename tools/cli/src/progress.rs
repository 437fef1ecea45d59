//! A progress bar on a terminal, for work that takes more than a second.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Runs `work`, which prints nothing. Shows a spinner, or a bar once `work` has set a length.
pub fn during<T>(doing: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = ProgressBar::hidden().with_message(doing);
    if !stderr().is_terminal() {
        return work(&bar);
    }
    thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let bar = &bar;
        let draw = move || {
            let mut wait = DELAY;
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let template = match bar.length() {
                    Some(_) => "{msg} [{bar:40}] {pos}/{len}",
                    None => "{msg} {spinner} {elapsed}",
                };
                let style = ProgressStyle::with_template(template).expect("a fixed template");
                bar.set_style(style.progress_chars("=> "));
                if wait == DELAY {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                }
                bar.tick();
                wait = TICK;
            }
            bar.finish_and_clear();
        };
        // A new thread starts with its parent's signals held, so this one never takes any.
        crate::signals::held(|| scope.spawn(draw));
        let result = work(bar);
        drop(running);
        result
    })
}
