#version 450
// Keeps the GPU busy for a time that grows with the number of work groups.
layout(local_size_x = 8) in;
layout(binding = 0) buffer Data { uint words[]; };

void main() {
    uint word = gl_GlobalInvocationID.x + gl_GlobalInvocationID.y;
    for (uint round = 0; round < 500; round++) {
        word = (word ^ (word >> 15)) * 2246822519u + 1u;
    }
    // The store is rare, but no compiler can tell, so the loop stays.
    if (word == 0) {
        words[0] = gl_GlobalInvocationID.x;
    }
}
