// Gradio's loading screen leaves a timer that asks for every frame, which on a CPU slows the model. It holds its own
// copy of requestAnimationFrame, and requests are numbered, so the one request that bypasses this wrapper is its own.
const request = window.requestAnimationFrame;
let wrapperUsed = false;
const wrapper = (callback) => {
  wrapperUsed = true;
  return request(callback);
};
window.requestAnimationFrame = wrapper;
let last = request(function look() {
  const next = request(look);
  const others = next - last - 1;
  if (others === 0 || (others === 1 && !wrapperUsed)) {
    for (let id = last + 1; id <= next; id++) cancelAnimationFrame(id);
    if (window.requestAnimationFrame === wrapper) window.requestAnimationFrame = request; // another script's stays
  }
  [last, wrapperUsed] = [next, false];
});
