//! The rendered configs: making them, and keeping them for as long as they are needed.
//!
//! Rendering a pool does not make the result its target. The rollout core decides that, from the
//! results that are published here.
//!
//! Start reading at `renderer`.
//!
//! | Module | What it does |
//! |---|---|
//! | `renderer` | Renders the pools, writes their rendered configs, and publishes the results |
//! | `cache` | Remembers each pool's last render, and how its write went |
//! | `pool_render` | Renders one pool, and decides which write its rendered config needs |
//! | `pruner` | Carries out the decisions of `retention` |
//! | `retention` | Decides which rendered configs are protected, and which are deleted |
//! | `owners` | Gives the owner references of a rendered config |

mod cache;
mod owners;
pub(crate) mod pool_render;
mod pruner;
mod renderer;
pub(crate) mod retention;

pub(super) use self::pruner::Pruner;
pub(super) use self::renderer::Renderer;
