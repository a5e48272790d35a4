#version 450
// Does as churn.comp does, but must spill.
#extension GL_GOOGLE_include_directive : require
#include "hoard.glsl"
layout(local_size_x = 8, local_size_x_id = 0) in;
layout(binding = 0) buffer Data { uint words[]; };
layout(push_constant) uniform Push { uint rounds; };

void main() {
    uint index = gl_GlobalInvocationID.x % words.length();
    uint word = words[index];
    ALL(START)
    for (uint round = 0; round < rounds; round++) {
        ALL(STIR)
    }
    words[index] = word;
}
