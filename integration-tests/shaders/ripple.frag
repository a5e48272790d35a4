#version 450
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 colour;

void main() {
    float height = 0.0;
    for (int wave = 1; wave <= 8; wave++) {
        height += sin(wave * 7.0 * length(place)) / wave;
    }
    colour = vec4(0.5 + 0.3 * height, 0.5 + 0.5 * place, 1.0);
}
