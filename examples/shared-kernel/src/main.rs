//! `y = max(2.5 x + y, 0)` in `f32`, from one source, on the CPU and on the first GPU.

use cust::prelude::*;

const COUNT: usize = 1_000_003;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(include_str!(concat!(env!("OUT_DIR"), "/kernel.ptx")), &[])?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    // At -0.5, 2.5 * (1 / 5) - 0.5 is zero only if the product is rounded first: a fused multiply-add leaves a trace.
    for c in [-0.51, -0.5] {
        let x: Vec<f32> = (0..COUNT).map(|i| 1.0 / (i % 13 + 1) as f32).collect();
        let y: Vec<f32> = (0..COUNT).map(|i| c + (i % 17) as f32 / 17.0).collect();
        let on_cpu: Vec<f32> = x.iter().zip(&y).map(|(&x, &y)| clamp_kernel::clamped(2.5, x, y)).collect();

        let (x, y) = (DeviceBuffer::from_slice(&x)?, DeviceBuffer::from_slice(&y)?);
        let blocks = COUNT.div_ceil(256) as u32;
        // SAFETY: the kernel's four arguments, and a thread for each element.
        unsafe {
            launch!(module.clamp_all<<<blocks, 256, 0, stream>>>(2.5_f32, x.as_device_ptr(), y.as_device_ptr(), COUNT))?
        };
        stream.synchronize()?;
        let on_gpu = y.as_host_vec()?;

        let differing = on_cpu.iter().zip(&on_gpu).filter(|(a, b)| a.to_bits() != b.to_bits()).count();
        let [cpu, gpu] = [on_cpu, on_gpu].map(|results| results.iter().filter(|&&y| y == 0.0).count());
        println!("c = {c}: {cpu} clamped on the CPU, {gpu} on the GPU, {differing} results differ");
        assert!(differing == 0 && cpu == gpu && cpu > 0);
    }
    Ok(())
}
