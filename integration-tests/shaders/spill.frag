#version 450
// Takes the place of ripple.frag, and must spill.
#extension GL_GOOGLE_include_directive : require
#include "hoard.glsl"
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 colour;

void main() {
    uint word = floatBitsToUint(place.x);
    ALL(START)
    for (float round = 0.0; round < 4.0 * place.y; round++) {
        ALL(STIR)
    }
    colour = unpackUnorm4x8(word);
}
