//! Stories that are written out, each with its one right outcome. The checker watches them as it
//! watches any other story.

mod canaries;
mod drains;
mod failures;
mod joining;
mod order;
mod pace;
mod patching;
mod reboots;
mod record;
mod refresh_failures;
mod refreshes;
mod rollbacks;
mod scenario;
