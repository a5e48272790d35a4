#version 450
// Stirs one word per invocation, for as many rounds as the push constant says.
layout(local_size_x = 8, local_size_x_id = 0) in;
layout(binding = 0) buffer Data { uint words[]; };
layout(push_constant) uniform Push { uint rounds; };

void main() {
    uint index = gl_GlobalInvocationID.x % words.length();
    uint word = words[index] + index;
    for (uint round = 0; round < rounds; round++) {
        word = (word ^ (word >> 15)) * 2246822519u + 1u;
    }
    words[index] = word;
}
