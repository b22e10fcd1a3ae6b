//! A stream of JSON values as the specs of one pool's MachineConfigs, and each as a pool's spec.
#![no_main]

use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let specs: Vec<Value> = serde_json::Deserializer::from_slice(bytes)
        .into_iter()
        .map_while(Result::ok)
        .collect();
    for spec in &specs {
        mco_render::pool::Spec::read(spec);
        let _ = mco_render::HostConfig::read("stored", spec);
    }
    mco_fuzz::exercise(&specs);
});
