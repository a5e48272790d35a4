//! The functions of `plants.c`, in Rust.

use std::hint::black_box;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

const PLANT: Duration = Duration::from_millis(500);
const THREAD_CPU_TIME: i32 = 3;

unsafe extern "C" {
    safe fn clock_gettime(clock: i32, time: &mut [i64; 2]) -> i32;
}

#[inline(always)]
fn burn() {
    let mut time = [0; 2];
    let mut now = || {
        clock_gettime(THREAD_CPU_TIME, &mut time);
        Duration::new(time[0] as u64, time[1] as u32)
    };
    let start = now();
    while now() - start < PLANT {
        (0..100_000).for_each(|step| _ = black_box(step));
    }
}

#[inline(never)]
fn solve_physics() {
    burn();
}

#[inline(never)]
fn load_level() {
    thread::sleep(PLANT);
    black_box(());
}

static SCENE: Mutex<()> = Mutex::new(());
static IS_LOCKED: Barrier = Barrier::new(2);

#[inline(never)]
fn bake_lights() {
    let _scene = SCENE.lock();
    IS_LOCKED.wait();
    burn();
}

#[inline(never)]
fn take_scene() {
    let baker = thread::Builder::new().name("baker".into());
    let baker = baker.spawn(bake_lights).unwrap();
    IS_LOCKED.wait();
    drop(SCENE.lock());
    baker.join().unwrap();
}

#[inline(never)]
fn update_world(plant: i32) {
    match plant {
        0 => solve_physics(),
        1 => load_level(),
        _ => take_scene(),
    }
    black_box(());
}

#[unsafe(no_mangle)]
extern "C" fn plant(plant: i32) {
    update_world(plant);
    black_box(());
}
