//! Tries a stream of JSON values as the specs of one pool's MachineConfigs. Each value is also
//! tried as the spec of a pool, and as that of a stored rendered config.
#![no_main]

use mco_crds::parsed::ValidatedPoolSpec;
use mco_render::HostConfig;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let values = serde_json::Deserializer::from_slice(bytes).into_iter();
    let specs: Vec<Value> = values.map_while(Result::ok).collect();

    // Only a panic matters here, so the results are not used.
    for spec in &specs {
        let _ = ValidatedPoolSpec::read(spec);
        let _ = HostConfig::read("stored", spec);
    }
    mco_fuzz::render_and_check(&specs);
});
