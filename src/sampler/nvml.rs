//! NVIDIA's sensors. The library is loaded when one is first read.
//!
//! The bindings' own loader looks up all of NVML's 400 functions, and would add 200 kB to the layer.
//! So only their types and constants are used.

#![expect(unsafe_code, reason = "NVML is a C library")]

use std::ffi::{CStr, CString, c_char, c_uint, c_ulonglong};
use std::ptr;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use nvml_wrapper_sys::bindings as nvml;
use nvml_wrapper_sys::bindings::{nvmlDevice_t as Device, nvmlReturn_t as Status};
use stagelight_format::counters::sensors::{Sensor, Sensors};

use crate::card::Card;
use crate::poller::{Missing, Reading, Source};

const LIBRARY: &str = "libnvidia-ml.so.1";
const OF_A_PROCESS: &str = "NVML is not asked about single processes";

pub fn source(card: &Card, sensors: Sensors) -> Box<dyn Source> {
    if sensors.iter().all(Sensor::is_per_process) {
        return Box::new(Missing(sensors, OF_A_PROCESS.into()));
    }
    Box::new(NvidiaCard {
        address: card.address.clone(),
        sensors,
        session: None,
    })
}

struct NvidiaCard {
    address: String,
    sensors: Sensors,
    /// Starting the library wakes the card, so that waits for the first poll that finds it awake.
    session: Option<Result<Session, String>>,
}

/// Keeps NVML started. The library counts its users, so a program's own use of it goes on.
struct Session {
    library: Library,
    device: Device,
}

/// An idle GPU and clocks that the user has set are among NVML's reasons, and are no throttling.
fn reasons_of(sensor: Sensor) -> c_ulonglong {
    c_ulonglong::from(match sensor {
        Sensor::ThrottlePower => {
            nvml::nvmlClocksEventReasonSwPowerCap
                | nvml::nvmlClocksThrottleReasonHwPowerBrakeSlowdown
        }
        Sensor::ThrottleThermal => {
            nvml::nvmlClocksEventReasonSwThermalSlowdown
                | nvml::nvmlClocksThrottleReasonHwThermalSlowdown
        }
        _ => nvml::nvmlClocksThrottleReasonHwSlowdown | nvml::nvmlClocksEventReasonSyncBoost,
    })
}

/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise.
    let symbol = unsafe { library.get::<F>(name.as_bytes()) };
    symbol
        .map(|symbol| *symbol)
        .map_err(|_| format!("NVML has no {name}"))
}

fn check(library: &Library, status: Status) -> Result<(), String> {
    if status == nvml::nvmlReturn_enum_NVML_SUCCESS {
        return Ok(());
    }
    // SAFETY: the function has this signature, and returns a static text for any status.
    let text = unsafe {
        CStr::from_ptr(function::<unsafe extern "C" fn(Status) -> *const c_char>(
            library,
            "nvmlErrorString",
        )?(status))
    };
    Err(format!("NVML says: {}", text.to_string_lossy()))
}

impl Session {
    fn start(address: &str) -> Result<Self, String> {
        // SAFETY: this is the driver's own library. It is never unloaded, because it may have threads.
        let library =
            unsafe { Library::open(Some(LIBRARY), RTLD_NOW | RTLD_LOCAL | libc::RTLD_NODELETE) };
        let library = library.map_err(|_| format!("cannot load {LIBRARY}"))?;
        // SAFETY: the function has this signature.
        check(&library, unsafe {
            function::<unsafe extern "C" fn() -> Status>(&library, "nvmlInit_v2")?()
        })?;
        let mut session = Self {
            library,
            device: ptr::null_mut(),
        };
        let address = CString::new(address).unwrap_or_default();
        // SAFETY: the function has this signature, and both pointers are valid.
        let status = unsafe {
            let find: unsafe extern "C" fn(*const c_char, *mut Device) -> Status =
                function(&session.library, "nvmlDeviceGetHandleByPciBusId_v2")?;
            find(address.as_ptr(), &raw mut session.device)
        };
        check(&session.library, status)?;
        Ok(session)
    }

    /// # Safety
    /// The function takes a device, and a pointer to a `T` to fill in.
    unsafe fn ask<T>(&self, name: &str, mut answer: T) -> Result<T, String> {
        // SAFETY: the caller's promise.
        let status = unsafe {
            function::<unsafe extern "C" fn(Device, *mut T) -> Status>(&self.library, name)?(
                self.device,
                &raw mut answer,
            )
        };
        check(&self.library, status).map(|()| answer)
    }

    /// # Safety
    /// The function takes a device, an enumerator, and a pointer to an `unsigned int`.
    unsafe fn ask_about(&self, name: &str, which: c_uint) -> Result<c_uint, String> {
        let mut answer = 0;
        // SAFETY: the caller's promise.
        let status = unsafe {
            function::<unsafe extern "C" fn(Device, c_uint, *mut c_uint) -> Status>(
                &self.library,
                name,
            )?(self.device, which, &raw mut answer)
        };
        check(&self.library, status).map(|()| answer)
    }

    /// `reasons` keeps the answer that three sensors share, because each call can stall the program.
    fn value(&self, sensor: Sensor, reasons: &mut Option<c_ulonglong>) -> Result<f64, String> {
        const CLOCK: &str = "nvmlDeviceGetClockInfo";
        let use_of_memory = nvml::nvmlMemory_v2_t {
            version: size_of::<nvml::nvmlMemory_v2_t>() as c_uint | 2 << 24,
            total: 0,
            reserved: 0,
            free: 0,
            used: 0,
        };
        // SAFETY: each function has the signature that the bindings give it.
        Ok(unsafe {
            match sensor {
                Sensor::Busy => self
                    .ask(
                        "nvmlDeviceGetUtilizationRates",
                        nvml::nvmlUtilization_t { gpu: 0, memory: 0 },
                    )?
                    .gpu
                    .into(),
                Sensor::Clock => self
                    .ask_about(CLOCK, nvml::nvmlClockType_enum_NVML_CLOCK_GRAPHICS)?
                    .into(),
                Sensor::MemoryClock => self
                    .ask_about(CLOCK, nvml::nvmlClockType_enum_NVML_CLOCK_MEM)?
                    .into(),
                Sensor::Power => f64::from(self.ask::<c_uint>("nvmlDeviceGetPowerUsage", 0)?) / 1e3,
                Sensor::PowerLimit => {
                    f64::from(self.ask::<c_uint>("nvmlDeviceGetEnforcedPowerLimit", 0)?) / 1e3
                }
                Sensor::Temperature => self
                    .ask_about(
                        "nvmlDeviceGetTemperature",
                        nvml::nvmlTemperatureSensors_enum_NVML_TEMPERATURE_GPU,
                    )?
                    .into(),
                Sensor::ThrottlePower | Sensor::ThrottleThermal | Sensor::ThrottleOther => {
                    let all = reasons.map_or_else(
                        || self.ask("nvmlDeviceGetCurrentClocksThrottleReasons", 0),
                        Ok,
                    )?;
                    *reasons = Some(all);
                    u8::from(all & reasons_of(sensor) != 0).into()
                }
                Sensor::Vram => self.ask("nvmlDeviceGetMemoryInfo_v2", use_of_memory)?.used as f64,
                Sensor::ProcessBusy | Sensor::ProcessVram => {
                    return Err(OF_A_PROCESS.into());
                }
            }
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: the function has this signature, and ends the use that `start` has begun.
        _ = unsafe {
            function::<unsafe extern "C" fn() -> Status>(&self.library, "nvmlShutdown")
                .map(|shut_down| shut_down())
        };
    }
}

impl Source for NvidiaCard {
    fn read(&mut self, now: u64, readings: &mut Vec<Reading>) {
        match self
            .session
            .get_or_insert_with(|| Session::start(&self.address))
        {
            Ok(session) => {
                let mut reasons = None;
                readings.extend(
                    self.sensors
                        .iter()
                        .map(|sensor| (sensor, session.value(sensor, &mut reasons))),
                );
            }
            Err(cause) => Missing(self.sensors, cause.clone()).read(now, readings),
        }
    }
}
