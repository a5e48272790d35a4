//! Compiles the schemas to Rust, with lean views of a packet and the numbers of its fields. It also
//! keeps the descriptors, for reading text configs.

mod generate {
    pub mod fields;
    pub mod views;
}

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use generate::{fields, views};

const CONFIG_SCHEMA: &str = "perfetto/config.proto";
const FACTS_SCHEMA: &str = "stagelight/facts.proto";
const TRACE_SCHEMA: &str = "perfetto/trace.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=perfetto");
    println!("cargo::rerun-if-changed=stagelight");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.open_files([
        FACTS_SCHEMA,
        "stagelight/link.proto",
        TRACE_SCHEMA,
        CONFIG_SCHEMA,
        "perfetto/producer_port.proto",
    ])?;
    let descriptors = compiler.encode_file_descriptor_set();
    fs::write(out_dir.join("descriptors.bin"), descriptors)?;

    let mut schemas = compiler.file_descriptor_set();
    let schema = |name| {
        let found = schemas.file.iter().find(|file| file.name() == name);
        found.ok_or("a schema was not compiled")
    };
    let trace = schema(TRACE_SCHEMA)?;

    // Besides packets, the encoder writes a part of a data source's descriptor, and lists of
    // pipelines.
    let config_messages = schema(CONFIG_SCHEMA)?.message_type.iter();
    let data_source = config_messages.filter(|message| message.name() == "DataSourceDescriptor");
    let facts = schema(FACTS_SCHEMA)?.message_type.iter();
    let shaders = facts.filter(|message| message.name() == "Shaders");
    let mut numbers = String::new();
    let written = trace.message_type.iter().chain(data_source).chain(shaders);
    fields::write_enums(written, &mut numbers);
    fs::write(out_dir.join("fields.rs"), numbers)?;

    let views = views::VIEWS.map(|view| view.derive_from(trace));
    schemas.file.extend(views);
    prost_build::Config::new().compile_fds(schemas)?;
    Ok(())
}
