//! Picks checks or benchmarks by name.

use anyhow::{Result, ensure};

/// The name of an area, such as `riscv`, and its named checks or benchmarks.
pub type Area<Job> = (&'static str, &'static [(&'static str, Job)]);

/// The jobs that `names` ask for, each with its full name, `AREA/JOB`.
pub fn choose<Job: Copy>(areas: &[Area<Job>], names: &[String]) -> Result<Vec<(String, Job)>> {
    let mut jobs = Vec::new();
    for (area, members) in areas {
        jobs.extend(
            members
                .iter()
                .map(|(name, job)| (format!("{area}/{name}"), *job)),
        );
    }
    let covers = |name: &str, job: &str| job == name || job.split('/').next() == Some(name);
    for name in names {
        let known: Vec<&str> = jobs.iter().map(|(job, _)| job.as_str()).collect();
        ensure!(
            known.iter().any(|job| covers(name, job)),
            "nothing is called `{name}`; there are: {}",
            known.join(", ")
        );
    }
    jobs.retain(|(job, _)| names.is_empty() || names.iter().any(|name| covers(name, job)));
    Ok(jobs)
}
